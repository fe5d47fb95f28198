# One PE loads A, and streams B through the tile pipeline.

m, k, n = tl.param("m", 32), tl.param("k", 128), tl.param("n", 128)

# The top level is the host. Its tensors are in HBM, and its work takes no time.
a, b, c = tl.random(m, k, seed = 1), tl.random(k, n, seed = 2), tl.zeros(m, n)

def kernel():
    tl.composite(tl.load(a), b, out = c)

tl.launch(kernel, 1)
tl.check(c, tl.composite(a, b))
