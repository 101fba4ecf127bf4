package web

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"ejd/pkg/display"
)

func comma(n int) string { return humanize.Comma(int64(n)) }

// count is display.Count with thousands set apart.
func count(n int, noun string) string {
	_, nouns, _ := strings.Cut(display.Count(n, noun), " ")
	return comma(n) + " " + nouns
}

// stamp gives a time in its own zone, which is the job's.
func stamp(t time.Time) string {
	return strings.Replace(t.Format("2 Jan 2006, 15:04:05 Z07:00"), "Z", "UTC", 1)
}

func markWords(mark string) string {
	if mark == markNone {
		return "not run yet"
	}
	return mark
}
