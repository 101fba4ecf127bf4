package zkreg

import (
	"sync"

	"github.com/go-zookeeper/zk"

	"ejd/pkg/registry"
)

// watches remembers which watches are set. The library keeps one more channel
// each time a watch is asked for, until it fires, so a node that is reread and
// never changes must be asked for only once. The library sets them all again
// after a reconnection.
type watches struct {
	mu    sync.Mutex
	table map[registry.Event]watch
}

type watch struct {
	// armed is the library's channel. It is never received from: it holds an event once it has fired.
	armed <-chan zk.Event
	// readers counts reads under way, whose watch can fire before they have noted it.
	readers int
}

func waiting(armed <-chan zk.Event) bool { return armed != nil && len(armed) == 0 }

// begin announces a read, and gives the watch that is set already, if any.
func (w *watches) begin(event registry.Event) <-chan zk.Event {
	w.mu.Lock()
	defer w.mu.Unlock()
	entry := w.table[event]
	entry.readers++
	w.table[event] = entry
	return entry.armed
}

// finish ends a read, which left the watch armed, or nil.
func (w *watches) finish(event registry.Event, armed <-chan zk.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	entry := w.table[event]
	entry.readers--
	if waiting(armed) {
		entry.armed = armed
	}
	w.put(event, entry)
}

// fire gives the events that were asked for, of those that a change to path can cause.
func (w *watches) fire(change zk.EventType, path string) []registry.Event {
	wholeNode := change == zk.EventNodeCreated || change == zk.EventNodeDeleted
	w.mu.Lock()
	defer w.mu.Unlock()
	var fired []registry.Event
	for _, event := range []registry.Event{{Path: path}, {Path: path, Children: true}} {
		touched := wholeNode || change == zk.EventNodeDataChanged && !event.Children ||
			change == zk.EventNodeChildrenChanged && event.Children
		if entry, watched := w.table[event]; watched && touched {
			w.put(event, watch{readers: entry.readers})
			fired = append(fired, event)
		}
	}
	return fired
}

func (w *watches) put(event registry.Event, entry watch) {
	if entry == (watch{}) {
		delete(w.table, event)
	} else {
		w.table[event] = entry
	}
}
