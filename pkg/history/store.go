package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"ejd/pkg/sqlite"
)

// What a Store keeps in its folder.
const (
	databaseFile = "history.db"
	asidePrefix  = databaseFile + ".damaged-"
	keptDir      = "output"
	incomingDir  = "output-incoming"
)

// Options configures a Store.
type Options struct {
	// Dir is the state folder. The store's names in it begin with "history" or "output".
	Dir      string
	Keep     time.Duration // zero: no limit
	MaxSize  int64         // zero: no limit
	Postgres string        // a URL; empty: none
	Agent    string        // how PostgreSQL knows this client
	// ReadOnly is for a process other than the agent. It makes, mends and
	// prunes nothing, and a folder with no history has no entries.
	ReadOnly bool
	Logger   *slog.Logger     // nil: none
	Now      func() time.Time // nil: time.Now
}

// Store is one agent's history. It is safe for concurrent use.
type Store struct {
	options Options

	swapping sync.RWMutex // held to use db, and exclusively to replace it
	db       *database    // nil when read-only with no file, or when its replacement failed
	closed   bool
	salvaged map[string][]byte // the memory of a damaged db, until a new one is open

	writing sync.Mutex // held for a transaction, and for the files that go with it
	grown   int64      // bytes saved since pruning was last asked for

	pruneSoon, sendSoon chan struct{}

	reporting sync.Mutex
	problems  map[string]string // by topic
}

// Open opens the history in o.Dir. A damaged one is set aside, and a new one begun.
func Open(o Options) (*Store, error) {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.Now == nil {
		o.Now = time.Now
	}
	s := &Store{
		options:   o,
		pruneSoon: make(chan struct{}, 1),
		sendSoon:  make(chan struct{}, 1),
		problems:  map[string]string{},
	}
	if _, err := os.Stat(s.path(databaseFile)); o.ReadOnly && errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	err := s.open()
	if sqlite.Damaged(err) && !o.ReadOnly {
		err = s.replace(nil, err)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the history: %w", err)
	}
	return s, nil
}

func (s *Store) open() (err error) {
	if !s.options.ReadOnly {
		for _, dir := range []string{keptDir, incomingDir} {
			if err := os.MkdirAll(s.path(dir), 0o700); err != nil {
				return err
			}
		}
	}
	s.db, err = openDatabase(s.path(databaseFile), s.logLimit())
	return err
}

func (s *Store) path(name string) string { return filepath.Join(s.options.Dir, name) }

// OutputDir is where long outputs are written before Save takes them over.
// Run removes a file that stays there for minutes with no process holding it open.
func (s *Store) OutputDir() string { return s.path(incomingDir) }

// Run prunes the history and copies it to PostgreSQL until ctx ends.
func (s *Store) Run(ctx context.Context) {
	if s.options.ReadOnly {
		return
	}
	var loops sync.WaitGroup
	if s.options.Postgres != "" {
		loops.Go(func() { s.keepSending(ctx) })
	}
	s.keepPruning(ctx)
	loops.Wait()
}

// Close ends the use of the store, once Run has returned.
func (s *Store) Close() error {
	s.swapping.Lock()
	defer s.swapping.Unlock()
	db := s.db
	s.db, s.closed = nil, true
	if db == nil {
		return nil
	}
	return db.close()
}

// Problems says what an operator has to look into.
func (s *Store) Problems() []string {
	problems := s.damageProblems()
	s.reporting.Lock()
	defer s.reporting.Unlock()
	return append(problems, slices.Sorted(maps.Values(s.problems))...)
}

// The topics of problems.
const (
	topicWrite    = "write"
	topicSize     = "size"
	topicPostgres = "postgres"
)

// report sets a topic's problem, or clears it when err is nil. It logs only
// the beginning and the end of one.
func (s *Store) report(topic string, err error) {
	s.reporting.Lock()
	defer s.reporting.Unlock()
	_, known := s.problems[topic]
	if err == nil {
		delete(s.problems, topic)
		if known {
			s.options.Logger.Info("history has recovered", "topic", topic)
		}
		return
	}
	s.problems[topic] = err.Error()
	if !known {
		s.options.Logger.Error("history has a problem", "topic", topic, "error", err)
	}
}

func (s *Store) hasProblem(topic string) bool {
	s.reporting.Lock()
	defer s.reporting.Unlock()
	return s.problems[topic] != ""
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
