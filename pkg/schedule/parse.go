package schedule

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"ejd/pkg/suggest"
	"ejd/pkg/units"
)

// maxLength is the most bytes that an expression may have.
const maxLength = 1024

// Parse reads an expression whose times of day are those of zone.
func Parse(expr string, zone *time.Location) (*Schedule, error) {
	if len(expr) > maxLength {
		return nil, fmt.Errorf("the schedule is longer than the limit of %d bytes; use ranges and steps", maxLength)
	}
	slots, err := parseWords(strings.Fields(expr), zone)
	if err != nil {
		return nil, err
	}
	return &Schedule{slots: slots, zone: zone}, nil
}

func parseWords(words []string, zone *time.Location) (series, error) {
	switch {
	case len(words) == 0:
		return nil, errors.New(`the schedule is empty; write one such as "*/5 * * * *" or "@daily"`)
	case strings.HasPrefix(words[0], "TZ="), strings.HasPrefix(words[0], "CRON_TZ="):
		return nil, errors.New("a schedule holds no time zone; give that as timezone")
	case words[0][0] == '@':
		return parseMacro(words[0], words[1:], zone)
	case slices.ContainsFunc(words[:min(len(words), 5)], func(word string) bool { return strings.Trim(word, ",") != word }):
		return nil, errors.New("a field begins or ends with a comma; write a list with no space in it, as in 9,17")
	case len(words) == 5:
		return parseFields(append([]string{"0"}, words...), crontab, zone)
	case len(words) > 5 && isCommand(words[5]):
		return nil, errors.New("the schedule seems to end in a command; keep only the time fields here")
	case len(words) == 6, len(words) == 7:
		return parseFields(words, withSeconds, zone)
	}
	return nil, fmt.Errorf("a schedule has 5 fields (minute hour day month weekday), 6 (seconds first) or 7 (a year last), "+
		"or begins with @, as in \"@every 90s\"; this has %d", len(words))
}

// isCommand tells a pasted crontab line from a mistyped weekday, so that no
// message quotes a command.
func isCommand(word string) bool {
	word = strings.TrimLeft(strings.ToUpper(word), digits+"*?/,-#L")
	_, weekday := weekdayField(crontab).value(word[:min(3, len(word))], false)
	return len(word) > 3 && !weekday
}

func parseMacro(name string, args []string, zone *time.Location) (series, error) {
	switch name {
	case "@every":
		return parseEvery(strings.Join(args, " "))
	case "@at":
		return parseAt(strings.Join(args, " "), zone)
	case "@quartz":
		if len(args) != 6 && len(args) != 7 {
			return nil, fmt.Errorf("@quartz takes 6 fields (second minute hour day month weekday) or 7 (a year last); this has %d", len(args))
		}
		return parseFields(args, quartz, zone)
	case "@reboot":
		return nil, errors.New("@reboot has no meaning in a cluster; start the command from a systemd unit")
	}
	macros := map[string]string{
		"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0",
		"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *",
	}
	fields, ok := macros[name]
	if !ok {
		known := append(slices.Sorted(maps.Keys(macros)), "@every", "@at", "@quartz")
		if hint := suggest.Hint(name, known); hint != "" {
			return nil, fmt.Errorf("unknown schedule %q%s", name, hint)
		}
		return nil, fmt.Errorf("unknown schedule %q; use one of %s", name, strings.Join(known, ", "))
	}
	if len(args) > 0 {
		return nil, fmt.Errorf("%s stands alone; for another time of day, write five fields, such as \"30 2 * * *\"", name)
	}
	return parseWords(strings.Fields(fields), zone)
}

func parseEvery(text string) (series, error) {
	every, err := units.ParseDuration(text)
	if err != nil {
		return nil, fmt.Errorf("@every: %w", err)
	}
	if every < time.Second || every%time.Second != 0 {
		return nil, fmt.Errorf("@every takes whole seconds, 1s at the least; write %s",
			units.FormatDuration(max(every.Round(time.Second), time.Second)))
	}
	return interval(every / time.Second), nil
}

func parseAt(text string, zone *time.Location) (series, error) {
	at, err := ParseTime(text, zone)
	if err != nil {
		return nil, fmt.Errorf("@at: %w", err)
	}
	if at.Nanosecond() != 0 {
		return nil, errors.New("@at takes whole seconds; leave out the fraction")
	}
	return instant(at.Unix()), nil
}

// ParseTime reads an RFC 3339 time. One with no offset, which may also lack its
// seconds or its time of day, is read in zone by the rules for clock changes.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	normal := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	if t, err := time.Parse(time.RFC3339, normal); err == nil {
		return t.In(zone), nil
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		t, err := time.Parse(layout, normal)
		if err != nil {
			continue
		}
		once := wallClock{zone: zone, calendar: calendar{
			seconds: 1 << t.Second(), minutes: 1 << t.Minute(), hours: 1 << t.Hour(), months: 1 << t.Month(),
			days: dayRule{dates: 1 << t.Day(), either: true}, years: []int{t.Year()},
		}}
		if slot, ok := once.first(t.Unix()-2*secondsPerDay, horizon); ok {
			return time.Unix(slot, int64(t.Nanosecond())).In(zone), nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time; write one such as 2027-03-01T09:00:00Z or 2027-03-01T09:00:00+08:00", text)
}

// parseFields reads second, minute, hour, day, month, weekday and perhaps year.
func parseFields(words []string, d dialect, zone *time.Location) (series, error) {
	for i, word := range words {
		words[i] = strings.ToUpper(word)
	}
	w := &wallClock{zone: zone, elapsed: slices.Contains([]string{"*", "*/1", "0/1", "/1"}, words[2])}
	c := &w.calendar
	var err error
	if c.seconds, err = secondField().parse(words[0], d); err != nil {
		return nil, err
	}
	if c.minutes, err = minuteField().parse(words[1], d); err != nil {
		return nil, err
	}
	if c.hours, err = hourField().parse(words[2], d); err != nil {
		return nil, err
	}
	if c.months, err = monthField().parse(words[4], d); err != nil {
		return nil, err
	}
	if c.days, err = parseDays(words[3], words[5], d); err != nil {
		return nil, err
	}
	if len(words) == 7 {
		if c.years, err = parseYears(words[6], d); err != nil {
			return nil, err
		}
	}
	if !c.possible() {
		return nil, errors.New(`that date never comes; check the day against the month (a month's last day is L, as in "0 0 0 L * ?")`)
	}
	return w, nil
}
