package shard

import (
	"slices"
	"testing"
)

func TestSetIsWrittenAsRanges(t *testing.T) {
	if got := (Set{0, 1, 2, 7, 9, 10}).String(); got != "0-2,7,9-10" {
		t.Errorf("got %s", got)
	}
	for _, bad := range []string{"3,1", "1,1", "2-1", "-1", "0-10000", "a", "1,"} {
		if err := new(Set).UnmarshalText([]byte(bad)); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func FuzzSet(f *testing.F) {
	f.Add("0-2,7,9-10")
	f.Fuzz(func(t *testing.T, text string) {
		var set, again Set
		if set.UnmarshalText([]byte(text)) != nil {
			return
		}
		if err := again.UnmarshalText([]byte(set.String())); err != nil || !slices.Equal(set, again) || !slices.IsSorted(set) {
			t.Errorf("%q gives %v, and then %v, %v", text, set, again, err)
		}
	})
}
