package units

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "90s": 90 * time.Second, "1h30m": 90 * time.Minute, "30d": 30 * day, "1.5d": 36 * time.Hour, "1d12h": 36 * time.Hour,
	} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"30": "write 30s", "-5s": "negative", "": "not a duration", "5 minutes": "not a duration", "d": "not a duration",
		"1h1d": "not a duration", "1d-1h": "not a duration", "999999d": "not a duration", "106751d100h": "not a duration",
	} {
		if _, err := ParseDuration(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{"4096": 4096, "10MiB": 10 << 20, "1.5 GiB": 3 << 29, "2GB": 2e9} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "big", "-1MiB", "1,5GiB", "9EiB"} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("%s: got %d, want an error", text, got)
		}
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64Range(0, 100000).Draw(t, "n")
		d := time.Duration(n) * rapid.SampledFrom([]time.Duration{1, time.Second, time.Minute, time.Hour, day}).Draw(t, "unit")
		if got, err := ParseDuration(FormatDuration(d)); got != d || err != nil {
			t.Fatalf("%s: got %v, %v", FormatDuration(d), got, err)
		}
		size := n << rapid.IntRange(0, 32).Draw(t, "shift")
		if got, err := ParseSize(FormatSize(size)); got != size || err != nil {
			t.Fatalf("%s: got %v, %v", FormatSize(size), got, err)
		}
	})
}
