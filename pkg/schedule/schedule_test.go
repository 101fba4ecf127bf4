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

func TestForms(t *testing.T) {
	const from = "2027-01-01T00:00:00Z" // a Friday
	for expr, want := range map[string]string{
		"@every 90s":               "2027-01-01T00:01:30Z,2027-01-01T00:03:00Z",
		"@every 7d":                "2027-01-07T00:00:00Z,2027-01-14T00:00:00Z",
		"@at 2027-03-01T09:00:00Z": "2027-03-01T09:00:00Z",
		"@at 2020-03-01T09:00:00Z": "",
		"0 0 0 1 1 * 2020":         "",
		"0 22-2/3 * * *":           "2027-01-01T01:00:00Z,2027-01-01T22:00:00Z",
		"0 0 * * sun-mon":          "2027-01-03T00:00:00Z,2027-01-04T00:00:00Z",
		"0 0 * * sat-mon/2":        "2027-01-02T00:00:00Z,2027-01-04T00:00:00Z",
		"*/60 * * * *":             "2027-01-01T01:00:00Z,2027-01-01T02:00:00Z",
		"0 0 0 * * 1":              "2027-01-04T00:00:00Z,2027-01-11T00:00:00Z",
		"0 0 0 * JUL 3":            "2027-07-07T00:00:00Z,2027-07-14T00:00:00Z",
		"0 0 0 ? * MON#1":          "2027-01-04T00:00:00Z,2027-02-01T00:00:00Z",
		"0 0 0 L * *":              "2027-01-31T00:00:00Z,2027-02-28T00:00:00Z",
		"0 0 0 L-1W * ?":           "2027-01-29T00:00:00Z,2027-02-26T00:00:00Z",
		"0 0 0 ? * MON-FRI/2":      "2027-01-04T00:00:00Z,2027-01-06T00:00:00Z",
		// Quartz ignores a step after a name.
		"@quartz 0 0 0 ? * MON-FRI/2": "2027-01-04T00:00:00Z,2027-01-05T00:00:00Z",
	} {
		if got := coming(t, expr, "UTC", from, 2); got != want {
			t.Errorf("%s: got %s, want %s", expr, got, want)
		}
	}
}

func TestATimeWithNoOffsetFollowsTheRulesForClockChanges(t *testing.T) {
	for expr, want := range map[string]string{
		"@at 2027-03-14 02:30":    "2027-03-14T03:00:00-04:00",
		"@at 2027-11-07T01:30:00": "2027-11-07T01:30:00-04:00",
	} {
		if got := coming(t, expr, "America/New_York", "2027-01-01T00:00:00Z", 2); got != want {
			t.Errorf("%s: got %s, want %s", expr, got, want)
		}
	}
}

func TestListedYearsBeginAndEndInTheZone(t *testing.T) {
	for _, c := range [][3]string{
		{"0 0 0 1 1 * 2030,2099", "Pacific/Kiritimati", "2030-01-01T00:00:00+14:00,2099-01-01T00:00:00+14:00"},
		{"59 59 23 31 12 * 2030,2099", "Pacific/Pago_Pago", "2030-12-31T23:59:59-11:00,2099-12-31T23:59:59-11:00"},
		{"0 30 2 8 3 * 2026,2099", "America/New_York", "2099-03-08T03:00:00-04:00"},
	} {
		if got := coming(t, c[0], c[1], "2027-01-01T00:00:00Z", 3); got != c[2] {
			t.Errorf("%s in %s: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestErrorsSayTheMend(t *testing.T) {
	for expr, want := range map[string]string{
		"":                           "empty",
		"* * * *":                    "this has 4",
		"0 24 * * *":                 `hour "24" is not valid; use 0 to 23`,
		"0 9, 17 * * *":              "no space in it",
		"@at 2027-03-01 09:00 +8":    `"2027-03-01 09:00 +8" is not a time`,
		"0 0 * * 8":                  "use 0 to 7 or SUN to SAT",
		"5/15 * * * *":               "write 5-59/15",
		"0 0 L * *":                  "need six fields",
		"0 0 30 2 *":                 "never comes",
		"0 0 0 29 2 ? 2027":          "never comes",
		"0 0 0 1 1 ? 2030-2028":      "backwards",
		"0 0 18 ? * 2-6":             "MON-FRI in Quartz, but TUE-SAT in Spring and crontab; write the one you mean, or begin the schedule with @quartz",
		"0 0 18 * * 6#3":             "FRI#3 in Quartz, but SAT#3 in Spring",
		"0 0 18 * * 6L":              "FRIL in Quartz, but SATL in Spring",
		"0 0 18 ? * 0":               "SUN in Spring",
		"0 5 * * * /usr/bin/backup":  "seems to end in a command",
		"TZ=UTC":                     "timezone",
		"@dayly":                     `did you mean "@daily"?`,
		"@every 30":                  "write 30s",
		"@every 500ms":               "write 1s",
		"@every 1500ms":              "whole seconds",
		"@at 2027-02-30T00:00:00Z":   "not a time",
		"@at 2027-03-01T09:00:00.5Z": "whole seconds",
		strings.Repeat("1,", 600):    "limit",
	} {
		if _, err := parse(t, expr, "UTC"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", expr, err, want)
		}
	}
}

func TestZoneErrors(t *testing.T) {
	for name, want := range map[string]string{
		"Local": "differ between hosts", "america/new york": `"America/New_York"?`, "": "IANA", "../etc/passwd": "IANA",
		"./UTC": "IANA", "Asia//Tokyo": "IANA", "right/UTC": "IANA",
	} {
		if _, err := schedule.Zone(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", name, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, expr := range []string{"*/5 22-2 * jan,jul fri-mon", "@quartz 0 0/15 1 ? * 6#3 2027-2030", "0 0 0 L-3W * ?", "@every 1d2h", "@at 2027-03-14 02:30"} {
		f.Add(expr)
	}
	f.Fuzz(func(t *testing.T, expr string) {
		s, err := parse(t, expr, "America/New_York")
		if err != nil {
			return
		}
		from := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
		if slot, ok := s.Next(from); ok && s.Count(from, slot) != 1 {
			t.Fatalf("%d slots up to the first, %v", s.Count(from, slot), slot)
		}
	})
}

func BenchmarkSchedule(b *testing.B) {
	s, err := parse(b, "* * * * * *", "America/New_York")
	if err != nil {
		b.Fatal(err)
	}
	from := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, call := range map[string]func(){
		"Next":         func() { s.Next(from) },
		"CountAYear":   func() { s.Count(from, from.AddDate(1, 0, 0)) },
		"LatestOfYear": func() { s.Latest(from, from.AddDate(1, 0, 0)) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				call()
			}
		})
	}
}

func BenchmarkParse(b *testing.B) {
	for name, expr := range map[string]string{"Daily": "30 2 * * *", "Ranges": "*/5 9-17 * * mon-fri", "List": "0,15,30,45 1,13 1,15 jan,jul *"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := schedule.Parse(expr, time.UTC); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
