package metrics

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"ejd/pkg/history"
)

const (
	fileName     = "metrics.json"
	fileFormat   = 1
	keepInterval = time.Minute
	// maxReplay bounds the entries that a start reads to catch up with the history.
	maxReplay = 20000
)

// kept is each job's marks on disk. History alone would not do: it is pruned, and
// the last success of a job that has long been failing is what matters most.
type kept struct {
	Format int `json:"format"`
	// Through is the end of the last entry that Jobs is sure to include.
	Through time.Time        `json:"through"`
	Jobs    map[string]marks `json:"jobs"`
}

var errNewer = errors.New("a newer ejd wrote it")

// Run restores the jobs' last successes and failures, and keeps them on disk until ctx ends.
func (m *Metrics) Run(ctx context.Context) {
	if err := m.restore(ctx); err != nil {
		m.o.Logger.Warn("cannot restore the jobs' last successes for the metrics", "error", err)
		if errors.Is(err, errNewer) || ctx.Err() != nil {
			return
		}
	}
	ticker := time.NewTicker(keepInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
		if err := m.keep(); err != nil {
			m.o.Logger.Warn("cannot keep the jobs' last successes for the metrics", "error", err)
		}
	}
}

func (m *Metrics) path() string { return filepath.Join(m.o.Dir, fileName) }

// restore takes the file, and what the history has gained since it was written.
func (m *Metrics) restore(ctx context.Context) error {
	var k kept
	data, damage := os.ReadFile(m.path())
	if damage == nil {
		damage = json.Unmarshal(data, &k)
	} else if errors.Is(damage, fs.ErrNotExist) {
		damage = nil
	}
	if k.Format > fileFormat {
		damage, k = fmt.Errorf("%s: %w (format %d)", m.path(), errNewer, k.Format), kept{}
	}
	entries, err := m.o.History.Query(ctx, history.Query{Since: k.Through, Limit: maxReplay})
	past := make(map[string]*tally, len(k.Jobs))
	for name, marks := range k.Jobs {
		past[name] = &tally{settled: marks}
	}
	for _, e := range slices.Backward(entries) {
		if past[e.Job] == nil {
			past[e.Job] = &tally{}
		}
		past[e.Job].follow(&e)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, was := range past {
		t := m.tally(name)
		t.settled = t.settled.join(was.marks())
	}
	m.changed = m.changed || len(entries) > 0
	return errors.Join(damage, err)
}

// keep forgets the jobs that have been removed, and writes the file if anything has changed.
func (m *Metrics) keep() error {
	const savingTime = 5 * time.Second
	k := kept{Format: fileFormat, Through: m.o.Now().Add(-savingTime), Jobs: map[string]marks{}}
	loaded, defs := m.o.Health().Published, m.o.Jobs()
	m.mu.Lock()
	for name, t := range m.jobs {
		if loaded && defs[name] == nil {
			delete(m.jobs, name)
			m.changed = true
		} else if marks := t.marks(); marks.Success+marks.Failure != 0 {
			k.Jobs[name] = marks
		}
	}
	changed := m.changed
	m.changed = false
	m.mu.Unlock()
	if !changed {
		return nil
	}
	data, err := json.Marshal(&k)
	if err == nil {
		err = renameio.WriteFile(m.path(), data, 0o600, renameio.WithTempDir(m.o.Dir))
	}
	if err != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.changed = true
	}
	return err
}
