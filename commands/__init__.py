"""The commands, and the options and printing that they share. They parse and print only."""
