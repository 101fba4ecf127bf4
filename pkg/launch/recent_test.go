package launch

import (
	"testing"
	"time"
)

func TestASlowLookUpServesAllOfASlot(t *testing.T) {
	var r recent[string, int]
	now, calls := time.Unix(1, 0), 0
	get := func() int {
		n, _ := r.get("ldapuser", func() time.Time { return now }, func() (int, error) {
			now, calls = now.Add(3*freshFor), calls+1
			return calls, nil
		})
		return n
	}
	if first, second := get(), get(); first != 1 || second != 1 {
		t.Errorf("two shards got the look-ups %d and %d", first, second)
	}
	if now = now.Add(freshFor); get() != 2 {
		t.Error("the next slot got the old answer")
	}
}
