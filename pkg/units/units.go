// Package units reads and writes durations and sizes as people type them.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const day = 24 * time.Hour

// ParseDuration reads a Go duration that may begin with days: 90s, 1h30m, 30d,
// 1d12h. It refuses a negative one, and any number but 0 that has no unit.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "-") {
		return 0, fmt.Errorf("%q is negative; write a duration such as 30s", text)
	}
	if text != "0" && isNumber(text) {
		return 0, fmt.Errorf("%s has no unit; write %ss for seconds (or m, h, d)", text, text)
	}
	duration, ok := parseWithDays(text)
	if !ok {
		return 0, fmt.Errorf("%q is not a duration; write one such as 30s, 15m, 1h30m or 7d", text)
	}
	return duration, nil
}

func parseWithDays(text string) (time.Duration, bool) {
	days, rest, found := strings.Cut(text, "d")
	if !found {
		duration, err := time.ParseDuration(text)
		return duration, err == nil && duration >= 0
	}
	hours, err := time.ParseDuration(days + "h")
	if err != nil || !isNumber(days) || hours > math.MaxInt64/24 {
		return 0, false
	}
	if rest == "" {
		return 24 * hours, true
	}
	tail, err := time.ParseDuration(rest)
	total := 24*hours + tail
	return total, err == nil && tail >= 0 && total >= 0
}

func isNumber(text string) bool {
	return text != "" && strings.Trim(text, "0123456789.") == ""
}

// FormatDuration writes d exactly, and as briefly as ParseDuration can read it.
func FormatDuration(d time.Duration) string {
	if d >= day && d%day == 0 {
		return strconv.FormatInt(int64(d/day), 10) + "d"
	}
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// ParseSize reads a count of bytes: 4096, 10MiB (powers of 1024), 1.5GB (of 1000).
func ParseSize(text string) (int64, error) {
	text = strings.TrimSpace(text)
	size, err := humanize.ParseBytes(text)
	// The library drops commas, which would make 1,5GiB ten times what was meant.
	if err != nil || size > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, fmt.Errorf("%q is not a size; write one such as 512KiB, 10MiB or 1.5GiB", text)
	}
	return int64(size), nil
}

// FormatSize writes size exactly, in the largest unit that divides it.
func FormatSize(size int64) string {
	unit := "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if size == 0 || size%1024 != 0 {
			break
		}
		size, unit = size/1024, larger
	}
	return strconv.FormatInt(size, 10) + unit
}
