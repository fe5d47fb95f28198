# The PEs of one cube share the rows of a softmax, and so its HBM.

pes = tl.param("pes", tl.pes)
rows, cols = tl.param("rows", 256), tl.param("cols", 512)
x, y = tl.random(rows, cols, seed = 1), tl.zeros(rows, cols)

def softmax(x):
    e = tl.exp(x - tl.max(x, axis = 1))
    return e / tl.sum(e, axis = 1)

def kernel():
    rank = tl.program_id()
    first, end = rows * rank // pes, rows * (rank + 1) // pes
    tl.store(y.rows(first, end), softmax(tl.load(x.rows(first, end))))

tl.launch(kernel, pes)
tl.check(y, softmax(x))
