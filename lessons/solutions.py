"""An answer to each exercise, under the exercise's own name. Try yours first."""

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import expit, logit

# Lesson 0


def curvature(f, x):
    return jax.grad(jax.grad(f))(x)


def running_maximum(xs):
    def step(highest, x):
        highest = jnp.maximum(highest, x)
        return highest, highest

    return jax.lax.scan(step, -jnp.inf, xs)[1]


def descend(loss, params, rate):
    return jax.tree.map(lambda value, slope: value - rate * slope, params, jax.grad(loss)(params))


# Lesson 1


def lstm_step(W, b, h, c, x):
    z_f, z_i, z_g, z_o = np.split(np.concatenate([h, x]) @ W + b, 4)
    c = expit(z_f) * c + expit(z_i) * np.tanh(z_g)
    return expit(z_o) * np.tanh(c), c


def bias_for_half_life(steps):
    return logit(0.5 ** (1 / steps))


def counter():
    """f, g and o are always 1. Only the input gate reads anything: the mark."""
    W = np.zeros((3, 4))
    W[2, 1] = 20
    return W, np.array([10.0, -10, 10, 10])


# Lesson 2


def rnn_backward(W, new_h, d_new_h):
    return (d_new_h * (1 - new_h**2)) @ W.T


def clip(gradients, limit):
    length = np.sqrt(sum(np.sum(gradient**2) for gradient in gradients))
    return [gradient * limit / max(length, limit) for gradient in gradients]


# Lesson 3


def share_kept(f):
    return f[1:].prod(axis=0)


def chrono_bias(lengths):
    b_f = np.log(lengths - 1)
    return np.concatenate([b_f, -b_f, 0 * b_f, 0 * b_f])


# Lesson 4


def read_backward(run, x):
    return run(x[::-1])[::-1]


def looks_ahead(run, x, t):
    return not np.allclose(run(x)[t], run(x.at[t + 1 :].add(1))[t])


# Lesson 5


def components_for(eigenvalues, wanted):
    return 1 + np.argmax(np.cumsum(eigenvalues) / eigenvalues.sum() >= wanted)


def nasa_score(predicted, true):
    d = predicted - true
    return np.mean(np.exp(np.where(d > 0, d / 10, -d / 13)) - 1)


# Lesson 6


def strongest_line(x, rate):
    return np.abs(np.fft.rfft(x - x.mean())).argmax() * rate / len(x)


def cross_entropy(scores, true):
    scores = scores - scores.max(axis=1, keepdims=True)
    log_p = scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))
    return -log_p[np.arange(len(true)), true].mean()


# Lesson 7


def half_busy_batch(hidden, inputs, overhead, peak):
    return overhead * peak / (2 * (hidden + inputs) * 4 * hidden)


def run_ensemble(run, members, x):
    return jax.vmap(run, in_axes=(0, None))(members, x)


# Lesson 8


def survives(days, failed, age):
    return np.prod([1 - 1 / np.sum(days >= day) for day in days[failed & (days <= age)]])


def failure_rate(days, failed):
    return failed.sum() / days.sum()
