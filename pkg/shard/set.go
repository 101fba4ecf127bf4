package shard

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ejd/pkg/job"
)

// Set is shard indexes in rising order. It is written as ranges: "0-2,7".
type Set []int

// Has says whether index is in the set.
func (s Set) Has(index int) bool {
	_, found := slices.BinarySearch(s, index)
	return found
}

func (s Set) with(index int) Set {
	at, found := slices.BinarySearch(s, index)
	if found {
		return s
	}
	return slices.Insert(slices.Clone(s), at, index)
}

func (s Set) String() string {
	text, _ := s.MarshalText()
	return string(text)
}

// MarshalText writes the set as ranges.
func (s Set) MarshalText() ([]byte, error) {
	var text []byte
	for first := 0; first < len(s); {
		last := first
		for last+1 < len(s) && s[last+1] == s[last]+1 {
			last++
		}
		if first > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, int64(s[first]), 10)
		if last > first {
			text = strconv.AppendInt(append(text, '-'), int64(s[last]), 10)
		}
		first = last + 1
	}
	return text, nil
}

// UnmarshalText reads ranges, which must rise and stay within a job's limit.
func (s *Set) UnmarshalText(text []byte) error {
	*s = nil
	if len(text) == 0 {
		return nil
	}
	for part := range strings.SplitSeq(string(text), ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.Atoi(from)
		last, errLast := strconv.Atoi(to)
		rises := len(*s) == 0 || first > (*s)[len(*s)-1]
		if errFirst != nil || errLast != nil || !rises || last < first || last >= job.MaxShards {
			return fmt.Errorf("bad range of shards %q", part)
		}
		for index := first; index <= last; index++ {
			*s = append(*s, index)
		}
	}
	return nil
}
