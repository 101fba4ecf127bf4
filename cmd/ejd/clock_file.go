//go:build clockfile

package main

import (
	"os"
	"strings"
	"time"
)

// now reads the wall clock, plus the duration in the file that EJD_CLOCK_FILE names.
func now() time.Time {
	text, _ := os.ReadFile(os.Getenv("EJD_CLOCK_FILE"))
	offset, _ := time.ParseDuration(strings.TrimSpace(string(text)))
	return time.Now().Round(0).Add(offset)
}
