// Package queue is a priority queue whose items can be moved and removed.
package queue

import "container/heap"

// Place is where an item stands in its queue. An item embeds one, and so is in one queue at the most.
type Place struct{ number int } // from 1; zero: in none

// Queued says whether the item is in a queue.
func (p *Place) Queued() bool { return p.number != 0 }

func (p *Place) place() *Place { return p }

// Item is a pointer to a struct that embeds a Place.
type Item[T any] interface {
	Before(T) bool
	place() *Place
}

// Queue keeps the item that comes before all others at hand. The zero value is empty.
type Queue[T Item[T]] struct{ items items[T] }

// Len is the number of items.
func (q *Queue[T]) Len() int { return len(q.items) }

// First needs an item in the queue.
func (q *Queue[T]) First() T { return q.items[0] }

// Put adds an item, or moves one whose order has changed.
func (q *Queue[T]) Put(item T) {
	if p := item.place(); p.Queued() {
		heap.Fix(&q.items, p.number-1)
	} else {
		heap.Push(&q.items, item)
	}
}

// Remove takes an item out, if it is in.
func (q *Queue[T]) Remove(item T) {
	if p := item.place(); p.Queued() {
		heap.Remove(&q.items, p.number-1)
	}
}

// items is a heap.Interface.
type items[T Item[T]] []T

func (h *items[T]) Len() int           { return len(*h) }
func (h *items[T]) Less(i, j int) bool { return (*h)[i].Before((*h)[j]) }

func (h *items[T]) Swap(i, j int) {
	all := *h
	all[i], all[j] = all[j], all[i]
	all[i].place().number, all[j].place().number = i+1, j+1
}

func (h *items[T]) Push(x any) {
	item := x.(T)
	*h = append(*h, item)
	item.place().number = len(*h)
}

func (h *items[T]) Pop() any {
	all, last := *h, len(*h)-1
	item := all[last]
	clear(all[last:])
	*h, item.place().number = all[:last], 0
	return item
}
