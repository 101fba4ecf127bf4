package api

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"ejd/internal/rig"
	"ejd/pkg/cluster"
	"ejd/pkg/history"
)

func TestOutputsAreWholeOrLeftOut(t *testing.T) {
	store, err := history.Open(history.Options{Dir: t.TempDir()})
	rig.Check(t, err)
	defer store.Close()
	const half, unknown, leftOut = cluster.MaxOutputsSize / 2, -1, -1
	var keys []history.Key
	for index, size := range []int{half, unknown, 0, half, 1} {
		e := history.Entry{Job: "j", RunID: "r", Shard: index, Attempt: 1, Result: "ok", EndedAt: time.Now(), OutputSize: int64(size)}
		if keys = append(keys, e.Key()); size != unknown {
			rig.Check(t, store.Save(history.Batch{Entries: []history.Saved{{Entry: e, Output: bytes.Repeat([]byte("x"), size)}}}))
		}
	}
	outputs, err := archive{store}.Outputs(t.Context(), keys)
	rig.Check(t, err)
	sizes := slices.Repeat([]int{leftOut}, len(outputs))
	for i, output := range outputs {
		if output != nil {
			sizes[i] = len(output)
		}
	}
	if want := []int{half, leftOut, 0, half, leftOut}; !slices.Equal(sizes, want) {
		t.Errorf("the sizes are %v, want %v", sizes, want)
	}
}
