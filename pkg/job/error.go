package job

import (
	"cmp"
	"fmt"
	"slices"
)

// Error is a fault in a job file. Its message gives the cause and the mend, and
// is shown across the cluster, so it never quotes a command or a variable's value.
type Error struct {
	File    string `json:"file"`
	Line    int    `json:"line"`   // from 1; 0 for a fault of the whole file or folder
	Column  int    `json:"column"` // from 1, in characters
	Message string `json:"message"`
	// Also lists other files whose contents make this one wrong.
	Also []string `json:"-"`
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Message
	}
	return fmt.Sprintf("%s:%d:%d: %s", e.File, e.Line, e.Column, e.Message)
}

// SortErrors puts errors in the order of their places, and drops repeats.
func SortErrors(errs []*Error) []*Error {
	compare := func(a, b *Error) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Message, b.Message))
	}
	slices.SortFunc(errs, compare)
	return slices.CompactFunc(errs, func(a, b *Error) bool { return compare(a, b) == 0 })
}
