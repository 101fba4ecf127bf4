package registry

import (
	"fmt"
	"io/fs"
	"strings"
)

// ValidatePath refuses a path that some registry could not hold: one that is
// not absolute and clean, or holds anything but visible ASCII.
func ValidatePath(path string) error {
	relative, absolute := strings.CutPrefix(path, "/")
	clean := relative == "" || relative != "." && fs.ValidPath(relative)
	if !absolute || !clean || strings.ContainsFunc(path, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return ErrBadPath
	}
	return nil
}

// ValidateBatch refuses, with an *OpError, a batch that no registry could apply.
func ValidateBatch(ops []Op) error {
	size := 0
	for i, op := range ops {
		path := op.Path
		if op.Sequential {
			path += "0"
		}
		err := ValidatePath(path)
		if size += op.Size(); size > MaxBatch {
			err = fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, MaxBatch)
		}
		if err != nil {
			return &OpError{Index: i, Path: op.Path, Err: err}
		}
	}
	return nil
}
