"""The last stage: does the reading agree with the rest of the file?"""
