//go:build !clockfile

package main

import "time"

// now reads the wall clock. Tests build with the tag clockfile to get one that they can step.
func now() time.Time { return time.Now() }
