// Package registry is the small interface through which agents share state: a
// tree of versioned nodes, with watches, atomic batches and sessions.
package registry

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"
)

// Registry opens sessions on one tree.
type Registry interface {
	// Open makes one attempt at a new session. notify must not block: it is
	// called from the session's own goroutines.
	Open(ctx context.Context, notify func(Event)) (Session, error)
	// Close releases the registry once its sessions are closed.
	Close() error
}

// Session is one client's stay in the registry. Once it has ended it never
// comes back. Its methods are safe for concurrent use, and each is bounded in
// time even when its context is not.
//
// Paths begin with a slash and are relative to the namespace. The root "/" is
// a node like any other: it is missing until someone creates it. A path's parts
// come from Escape.
type Session interface {
	// ID is unique to the session, for ever, and safe as part of a path.
	ID() string
	// Timeout is how long the registry keeps the session without hearing from it.
	Timeout() time.Duration
	// LocalAddr is the address from which this host reaches the registry. It
	// is not valid when the registry is not on a network.
	LocalAddr() netip.Addr
	// Get reads a node, which may be stale, though never older than anything
	// this session has seen or any of its answered commits, refused ones too.
	// With watch, one Event follows the node's next change, creation or deletion.
	Get(ctx context.Context, path string, watch bool) (Node, error)
	// List gives a node's children, sorted. With watch, one Event follows the
	// next change to that list, or the node's creation or deletion.
	List(ctx context.Context, path string, watch bool) ([]string, error)
	// Commit applies all of ops or none. A refusal is an *OpError. Success,
	// even of checks alone, proves that the session lives; no ops prove nothing.
	Commit(ctx context.Context, ops []Op) ([]Result, error)
	// Done is closed when the session is known to be over, or was given up.
	Done() <-chan struct{}
	// Close ends the session, which deletes its ephemeral nodes. It returns
	// promptly even when the registry is out of reach.
	Close() error
}

// NewSessionID gives 70 random bits, which no restart or wipe of a registry can repeat.
func NewSessionID() string { return strings.ToLower(rand.Text()[:14]) }

// Node is a node's content. Version is 0 at creation and rises by 1 with each Set.
// Data may be shared with the registry, and must not be changed.
type Node struct {
	Data    []byte
	Version int32
	// Children is how many it had when Get read it. No watch of Get follows that.
	Children int32
}

// Event says that it is time to look again. A watch that is asked for several
// times before it fires gives one Event. Reading a missing node sets its watch too.
type Event struct {
	// Path is empty after a reconnection, when any watch may have been lost.
	Path string
	// Children tells a List watch from a Get watch.
	Children bool
}

// Kind is what an Op does.
type Kind uint8

// The kinds of Op.
const (
	Check Kind = iota
	Create
	Set
	Delete
)

// AnyVersion makes an Op require only that its node exists.
const AnyVersion int32 = -1

// MaxBatch is the most that the Sizes of one Commit's ops may add up to.
const MaxBatch = 512 << 10

// Op is one step of a batch.
type Op struct {
	Kind    Kind
	Path    string
	Data    []byte
	Version int32 // required of the node by Check, Set and Delete
	// Ephemeral makes a created node vanish with its session.
	Ephemeral bool
	// Sequential appends ten digits to a created node's name, higher than its siblings'.
	Sequential bool
	// Volatile says that the registry need not keep this Set across a restart.
	Volatile bool
	// Shared promises that Data is never changed, so that the registry need not copy it.
	Shared bool
}

// Size is an upper bound on the bytes that the op adds to a request.
func (o Op) Size() int { return len(o.Path) + len(o.Data) + 192 }

// DataToKeep gives Data in a form that a registry may hold on to after Commit has returned.
func (o Op) DataToKeep() []byte {
	if o.Shared {
		return o.Data
	}
	return bytes.Clone(o.Data)
}

// Result is the outcome of one Op of a committed batch.
type Result struct {
	Path string    // of a created node
	Time time.Time // of a Set, by the registry's clock
}

// Why a call fails.
var (
	ErrNoNode   = errors.New("no such node")
	ErrExists   = errors.New("the node exists")
	ErrVersion  = errors.New("the node has changed")
	ErrNotEmpty = errors.New("the node has children")
	ErrDenied   = errors.New("access denied")
	ErrTooLarge = errors.New("the batch is too large")
	ErrBadPath  = errors.New("not a valid path")
	// ErrEphemeral refuses a child to an ephemeral node.
	ErrEphemeral = errors.New("the parent is ephemeral")
	// ErrNotStored means that the registry's disk failed, and the batch was not applied.
	ErrNotStored = errors.New("the registry cannot write to its disk")
	// ErrUnanswered means that no answer came: a commit may have happened, or may still happen.
	ErrUnanswered = errors.New("no answer from the registry")
	// ErrEnded is the ErrUnanswered of a session that is over.
	ErrEnded = fmt.Errorf("%w: the session has ended", ErrUnanswered)
)

// OpError names the op that made the registry refuse a batch.
type OpError struct {
	Index int
	Path  string
	Err   error
}

func (e *OpError) Error() string { return fmt.Sprintf("%s: %v", e.Path, e.Err) }

func (e *OpError) Unwrap() error { return e.Err }
