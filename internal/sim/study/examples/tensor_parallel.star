# A tensor-parallel layer, relu(x · up) · down, over cubes, with a ring all-reduce.
#
# Each cube has some columns of up and the same rows of down in its own HBM.

cubes = tl.param("cubes", min(4, tl.packages * tl.cubes))
tokens, width, hidden = tl.param("tokens", 64), tl.param("width", 256), tl.param("hidden", 1024)

x = tl.random(tokens, width, seed = 1)
up, down = tl.random(width, hidden, seed = 2), tl.random(hidden, width, seed = 3)
outputs = [tl.zeros(tokens, width) for _ in range(cubes)]

def share(length, part):
    return length * part // cubes, length * (part + 1) // cubes

def all_reduce(partial, rank):
    """Returns the sum over all cubes, in as many chunks of rows."""
    chunks = [partial.rows(*share(tokens, i)) for i in range(cubes)]
    for step in range(2 * (cubes - 1)):
        tl.send((rank + 1) % cubes, chunks[(rank - step) % cubes])
        arrived, i = tl.recv((rank - 1) % cubes), (rank - step - 1) % cubes

        # The first lap sums each chunk, and the second hands the sums round.
        chunks[i] = chunks[i] + arrived if step < cubes - 1 else arrived
    return chunks

def layer():
    rank = tl.program_id()
    mine = share(hidden, rank)
    h = tl.relu(tl.composite(tl.load(x), up.cols(*mine)))
    for i, chunk in enumerate(all_reduce(tl.composite(h, down.rows(*mine)), rank)):
        tl.store(outputs[rank].rows(*share(tokens, i)), chunk)

tl.launch(layer, [tl.pe(i // tl.cubes, i % tl.cubes) for i in range(cubes)])

want = tl.composite(tl.relu(tl.composite(x, up)), down)
for output in outputs:
    tl.check(output, want)
