package queue

import (
	"flag"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

type ranked struct {
	Place
	rank int
}

func (r *ranked) Before(other *ranked) bool { return r.rank < other.rank }

func TestFirstIsTheLeastAfterAnyChanges(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		var q Queue[*ranked]
		all, want := make([]ranked, 12), map[*ranked]int{}
		for range 100 {
			item := &all[rapid.IntRange(0, len(all)-1).Draw(t, "item")]
			if item.rank = rapid.IntRange(0, 9).Draw(t, "rank"); item.rank < 3 {
				q.Remove(item)
				delete(want, item)
			} else {
				q.Put(item)
				want[item] = item.rank
			}
			ranks := slices.Sorted(maps.Values(want))
			if q.Len() != len(ranks) || item.Queued() != (want[item] != 0) || (len(ranks) > 0 && q.First().rank != ranks[0]) {
				t.Fatalf("%d items, and it should hold %v", q.Len(), ranks)
			}
		}
	})
}
