package alert

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/google/renameio/v2"

	"ejd/pkg/shard"
)

const (
	memoFile   = "alerts.json"
	memoFormat = 1
)

// notes is what a restart must not forget. The troubles themselves are in the history.
type notes struct {
	Format int `json:"format"`
	// Bookmark is the time before which every trouble has been dealt with.
	Bookmark shard.Time `json:"bookmark"`
	// CutOff holds this agent while it has said that it lost ZooKeeper.
	CutOff roll `json:"cut_off,omitzero"`
	// Life is the agent's while it runs, and empty once it has stopped in good order.
	Life    string  `json:"life,omitempty"`
	Crashes crashes `json:"crashes,omitzero"`
}

// memo keeps notes in the state folder. Alerts go on when it cannot.
type memo struct {
	path    string
	problem atomic.Pointer[string]

	mu    sync.Mutex
	notes notes
}

// openMemo starts from now if the file is missing, damaged or too new.
func openMemo(path string, now shard.Time) *memo {
	m := &memo{path: path}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &m.notes)
	}
	if err != nil || m.notes.Format != memoFormat {
		m.change(func(n *notes) { *n = notes{Format: max(n.Format, memoFormat), Bookmark: now} })
	}
	return m
}

func (m *memo) read() notes {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.notes
}

func (m *memo) change(edit func(*notes)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	edit(&m.notes)
	if err := m.store(); err != nil {
		m.problem.Store(new(fmt.Sprintf("a restart may lose or repeat alerts, since %s cannot be written: %v", m.path, err)))
	} else {
		m.problem.Store(nil)
	}
}

func (m *memo) store() error {
	if m.notes.Format > memoFormat {
		return fmt.Errorf("a newer ejd wrote it (format %d); upgrade, or remove it and restart", m.notes.Format)
	}
	data, err := json.Marshal(&m.notes)
	if err != nil {
		return err
	}
	return renameio.WriteFile(m.path, data, 0o600, renameio.WithTempDir(filepath.Dir(m.path)))
}

func (m *memo) problems() []string {
	if problem := m.problem.Load(); problem != nil {
		return []string{*problem}
	}
	return nil
}
