# A chain of PEs, one layer on each, passes batches along its queues.

layers, batches = tl.param("layers", min(4, tl.pes)), tl.param("batches", 16)
rows, width = 32, tl.param("width", 128)
x, y = tl.random(batches * rows, width, seed = 0), tl.zeros(batches * rows, width)
weights = [tl.random(width, width, seed = 1 + i) for i in range(layers)]

def kernel():
    rank = tl.program_id()
    w = tl.load(weights[rank])
    for first in range(0, batches * rows, rows):
        batch = tl.recv(rank - 1) if rank > 0 else tl.load(x.rows(first, first + rows))
        batch = tl.relu(tl.composite(batch, w))
        if rank < layers - 1:
            tl.send(rank + 1, batch)
        else:
            tl.store(y.rows(first, first + rows), batch)

tl.launch(kernel, layers)

want = x
for w in weights:
    want = tl.relu(tl.composite(want, w))
tl.check(y, want)
