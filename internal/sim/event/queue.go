package event

// Queue is first in, first out. Its zero value is empty, and it allocates only
// when it grows longer than it has been.
type Queue[T any] struct {
	items      []T // a ring, whose length is a power of two
	head, size int
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return q.size }

// At returns the item so many places from the front.
func (q *Queue[T]) At(i int) *T { return &q.items[(q.head+i)&(len(q.items)-1)] }

// Push adds an item at the back.
func (q *Queue[T]) Push(item T) {
	if q.size == len(q.items) {
		grown := make([]T, max(2, 2*q.size))
		copy(grown[copy(grown, q.items[q.head:]):], q.items[:q.head])
		q.items, q.head = grown, 0
	}
	*q.At(q.size) = item
	q.size++
}

// Pop removes the item at the front, which must exist.
func (q *Queue[T]) Pop() (item T) {
	front := q.At(0)
	item, *front = *front, item
	q.head, q.size = (q.head+1)&(len(q.items)-1), q.size-1
	return item
}
