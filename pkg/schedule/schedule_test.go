package schedule_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"ejd/pkg/schedule"
)

func parse(tb testing.TB, expr, zoneName string) (*schedule.Schedule, error) {
	tb.Helper()
	zone, err := schedule.Zone(zoneName)
	if err != nil {
		tb.Fatal(err)
	}
	return schedule.Parse(expr, zone)
}

// coming returns up to n slots after from, or "invalid".
func coming(t *testing.T, expr, zone, from string, n int) string {
	t.Helper()
	s, err := parse(t, expr, zone)
	if err != nil {
		return "invalid"
	}
	at, err := time.Parse(time.RFC3339, from)
	if err != nil {
		t.Fatal(err)
	}
	var slots []string
	for at, ok := s.Next(at); ok && len(slots) < n; at, ok = s.Next(at) {
		slots = append(slots, at.Format(time.RFC3339))
	}
	return strings.Join(slots, ",")
}

func TestVectors(t *testing.T) {
	for file, prefix := range map[string]string{"crontab.tsv": "", "quartz.tsv": "@quartz "} {
		data, err := os.ReadFile("testdata/" + file)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range strings.Split(strings.TrimSpace(string(data)), "\n")[2:] {
			row := strings.Split(line, "\t")
			if got := coming(t, prefix+row[0], row[1], row[2], 5); got != row[3] {
				t.Errorf("%s%s in %s from %s:\n got %s\nwant %s", prefix, row[0], row[1], row[2], got, row[3])
			}
		}
	}
}
