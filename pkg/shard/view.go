package shard

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"ejd/pkg/registry"
)

// Read asks for a node, or for its children's names.
type Read struct {
	Path     string
	Children bool
	Watch    bool
}

// Found answers a Read.
type Found struct {
	Read
	Exists bool
	Node   registry.Node
	Names  []string
}

// view is a cache of the registry. Asking for what it lacks schedules a read, and
// whoever asked is woken by the answer, and by the next change after that.
type view struct {
	entries map[viewKey]*entry
	reads   []Read
	pass    int
}

type viewKey struct {
	path     string
	children bool
}

type entry struct {
	fresh   bool // what follows may be acted on
	exists  bool
	version int32
	data    []byte
	names   []string
	// value is data decoded. It keeps its identity for as long as data is the same.
	value any

	armed   bool // a watch is set, or being set
	reading bool
	spoiled bool // it changed while it was being read
	proven  int  // the last pass in which the registry agreed with it
	waiters []*task
}

const (
	watched   = true
	unwatched = false
)

// sweepSize is how many nodes of each class one pass reads again.
const sweepSize = 100

func newView() *view { return &view{entries: map[viewKey]*entry{}} }

func (v *view) get(path string, watch bool, t *task) *entry {
	return v.want(viewKey{path, false}, watch, t)
}

func (v *view) list(path string, watch bool, t *task) *entry {
	return v.want(viewKey{path, true}, watch, t)
}

func (v *view) want(key viewKey, watch bool, t *task) *entry {
	e := v.entries[key]
	if e == nil {
		e = &entry{}
		v.entries[key] = e
	}
	if !slices.Contains(e.waiters, t) {
		e.waiters = append(e.waiters, t)
	}
	if watch && !e.armed {
		e.fresh = false
	}
	if !e.fresh && !e.reading {
		e.reading, e.spoiled, e.armed = true, false, e.armed || watch
		v.reads = append(v.reads, Read{Path: key.path, Children: key.children, Watch: e.armed})
	}
	return e
}

// guess saves the reading of a node that is very likely as it was made, or with
// nil data missing. A write that builds on a wrong guess is refused.
func (v *view) guess(path string, data []byte) {
	if key := (viewKey{path, false}); v.entries[key] == nil {
		v.entries[key] = &entry{fresh: true, exists: data != nil, data: data, proven: v.pass}
	}
}

// content is what a node holds, or nil if it is missing or damaged.
func content[T Content](e *entry) *T {
	if !e.exists {
		return nil
	}
	v, decoded := e.value.(*T)
	if !decoded {
		v = Decode[T](e.data)
		e.value = v
	}
	return v
}

func (e *entry) has(name string) bool {
	_, found := slices.BinarySearch(e.names, name)
	return found
}

func (e *entry) wake() {
	for _, t := range e.waiters {
		t.wake()
	}
	e.waiters = e.waiters[:0]
}

func (e *entry) spoil() {
	e.fresh, e.spoiled = false, true
	e.wake()
}

func (v *view) found(f *Found) {
	e := v.entries[viewKey{f.Path, f.Children}]
	if e == nil {
		return
	}
	e.reading = false
	if !e.spoiled {
		if !bytes.Equal(e.data, f.Node.Data) {
			e.data, e.value = f.Node.Data, nil
		}
		e.fresh, e.exists, e.version, e.names, e.proven = true, f.Exists, f.Node.Version, f.Names, v.pass
	}
	e.wake()
}

func (v *view) changed(event registry.Event) {
	if event.Path == "" {
		v.spoil(func(viewKey, *entry) bool { return true })
	} else if e := v.entries[viewKey{event.Path, event.Children}]; e != nil {
		e.armed = false
		e.spoil()
	}
}

// spoil goes in the order of paths, so that a simulated history repeats exactly.
func (v *view) spoil(which func(viewKey, *entry) bool) {
	var keys []viewKey
	for key, e := range v.entries {
		if which(key, e) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, viewKey.compare)
	for _, key := range keys {
		v.entries[key].spoil()
	}
}

func (k viewKey) compare(other viewKey) int {
	if k.path == other.path && k.children != other.children {
		if k.children {
			return 1
		}
		return -1
	}
	return strings.Compare(k.path, other.path)
}

// doubt makes the next look at a node, or at its children, a read.
func (v *view) doubt(path string) {
	v.doubtKey(viewKey{path, false})
	v.doubtKey(viewKey{path, true})
}

func (v *view) doubtKey(key viewKey) {
	if e := v.entries[key]; e != nil {
		e.spoil()
	}
}

// refused notes that the registry did not, or may not have, taken an op.
func (v *view) refused(op *registry.Op) {
	v.doubt(op.Path)
	if op.Kind == registry.Create || op.Kind == registry.Delete {
		v.doubt(path.Dir(op.Path))
	}
}

// wrote notes a committed op, which saves reading it back.
func (v *view) wrote(w *write) {
	if w.Kind == registry.Create || w.Kind == registry.Delete {
		v.doubtKey(viewKey{path.Dir(w.Path), true})
		v.doubtKey(viewKey{w.Path, true})
	}
	e := v.entries[viewKey{w.Path, false}]
	if e == nil {
		return
	}
	e.proven = v.pass
	if w.Kind == registry.Check {
		return
	}
	// The answer to a read may have overtaken the commit's, or may be older than it.
	if !e.fresh || e.exists == (w.Kind == registry.Create) || (e.exists && e.version != w.Version) {
		e.spoil()
		return
	}
	e.exists, e.data, e.value, e.version = w.Kind != registry.Delete, w.Data, w.value, 0
	if w.Kind == registry.Set {
		e.version = w.Version + 1
	}
	e.wake()
}

// sweep begins a pass. It drops what nobody waits on, and doubts what has gone
// longest unproven, in case a watch was lost or a record changed unwatched. Jobs
// and records take turns among themselves, so that they crowd out nothing else.
func (v *view) sweep() {
	v.pass++
	var jobs, others []unproven
	maps.DeleteFunc(v.entries, func(key viewKey, e *entry) bool {
		e.waiters = slices.DeleteFunc(e.waiters, func(t *task) bool { return t.gone })
		switch {
		case e.reading:
		case len(e.waiters) == 0:
			return e.proven < v.pass-1
		case e.exists && !key.children && strings.HasPrefix(key.path, ManifestsPath+"/"): // a page never changes
		case !strings.HasPrefix(key.path, JobsPath+"/"):
			others = append(others, unproven{key, e})
		case e.proven < v.pass-1: // a record that was written in the last pass needs no reading
			jobs = append(jobs, unproven{key, e})
		}
		return false
	})
	spoilOldest(jobs)
	spoilOldest(others)
}

type unproven struct {
	key viewKey
	*entry
}

func spoilOldest(all []unproven) {
	slices.SortFunc(all, func(a, b unproven) int {
		if a.proven != b.proven {
			return cmp.Compare(a.proven, b.proven)
		}
		return a.key.compare(b.key)
	})
	for _, e := range all[:min(len(all), sweepSize)] {
		e.spoil()
	}
}
