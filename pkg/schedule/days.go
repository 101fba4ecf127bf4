package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// lastOfMonth is the dayRule.nth of 6L: the last such weekday.
const lastOfMonth = -1

// A dayRule is the two day fields, which together pick days of a month.
type dayRule struct {
	dates    set  // days of the month
	fromEnd  bool // L and L-3: dates holds how far before the last day
	workday  bool // W: the nearest Monday to Friday within the month
	weekdays set  // Sunday is 0
	nth      int  // MON#2, or lastOfMonth; 0: each one
	either   bool // one field's match is enough
}

// in returns the matching days of a month, from its length and first weekday.
func (r dayRule) in(length int, first time.Weekday) set {
	all := set(1<<length-1) << 1
	dates, weekdays := r.byDate(length, first), r.byWeekday(length, first)
	if r.either {
		return (dates | weekdays) & all
	}
	return dates & weekdays & all
}

func (r dayRule) byDate(length int, first time.Weekday) set {
	if !r.fromEnd && !r.workday {
		return r.dates
	}
	day := r.dates.nth(0)
	if r.fromEnd {
		day = length - day
	}
	if day < 1 || day > length {
		return 0
	}
	switch weekday := (first + time.Weekday(day-1)) % 7; {
	case !r.workday:
	case weekday == time.Saturday && day == 1:
		day += 2
	case weekday == time.Saturday:
		day--
	case weekday == time.Sunday && day == length:
		day -= 2
	case weekday == time.Sunday:
		day++
	}
	return 1 << day
}

func (r dayRule) byWeekday(length int, first time.Weekday) set {
	const week = set(1<<7 - 1)
	firstWeek := (r.weekdays | r.weekdays<<7) >> first & week << 1
	days := firstWeek | firstWeek<<7 | firstWeek<<14 | firstWeek<<21 | firstWeek<<28
	switch r.nth {
	case 0:
		return days
	case lastOfMonth:
		return days & (week << (length - 6))
	default:
		return days & (week << (7*r.nth - 6))
	}
}

func parseDays(dates, weekdays string, d dialect) (dayRule, error) {
	var r dayRule
	if err := checkQuestionMarks(dates, weekdays, d); err != nil {
		return r, err
	}
	if d == crontab && usesQuartzSyntax(dates, weekdays) {
		return r, errors.New("?, L, W and # need six fields; put the seconds first, as in \"0 30 2 L * ?\"")
	}
	if err := r.parseDates(dates, d); err != nil {
		return r, err
	}
	if d == withSeconds && hasWeekdayNumber(weekdays) && (dates == "?" || strings.ContainsAny(dates+weekdays, "L#")) {
		return r, ambiguousWeekday(weekdays)
	}
	open := func(text string) bool { return text[0] == '*' || text == "?" }
	r.either = !open(dates) && !open(weekdays)
	return r, r.parseWeekdays(weekdays, d)
}

func checkQuestionMarks(dates, weekdays string, d dialect) error {
	switch {
	case dates == "?" && weekdays == "?":
		return errors.New("only one of the two day fields may be ?; write * in the other")
	case d == quartz && dates != "?" && weekdays != "?":
		return errors.New("@quartz needs ? as either the day of the month or the weekday")
	}
	return nil
}

func usesQuartzSyntax(dates, weekdays string) bool {
	return strings.ContainsAny(dates, "?LW") || strings.ContainsAny(weekdays, "?L#")
}

func (r *dayRule) parseDates(text string, d dialect) error {
	if text == "?" {
		text = "*"
	}
	var err error
	if !strings.ContainsAny(text, "LW") {
		r.dates, err = dateField().parse(text, d)
		return err
	}
	day, workday := strings.CutSuffix(text, "W")
	if day == "L" {
		day = "L-0"
	}
	day, fromEnd := strings.CutPrefix(day, "L-")
	n, ok := number(day)
	if !ok || fromEnd && n > 30 || !fromEnd && (n < 1 || n > 31) {
		return fmt.Errorf("day of the month %q is not valid; L and W stand alone, as in L, L-3, LW or 15W", text)
	}
	r.dates, r.fromEnd, r.workday = 1<<n, fromEnd, workday
	return nil
}

func (r *dayRule) parseWeekdays(text string, d dialect) error {
	days := text
	if text == "?" {
		days = "*"
	} else if text == "L" {
		days = "SAT" // the last day of Quartz's week
	} else if day, last := strings.CutSuffix(text, "L"); last {
		days, r.nth = day, lastOfMonth
	} else if day, nth, found := strings.Cut(text, "#"); found {
		n, ok := number(nth)
		if !ok || n < 1 || n > 5 {
			return fmt.Errorf("weekday %q is not valid; # takes one weekday and a week from 1 to 5, as in MON#1", text)
		}
		days, r.nth = day, n
	}
	if r.nth != 0 && strings.ContainsAny(days, ",-/*") {
		return fmt.Errorf("weekday %q is not valid; L and # take one weekday, as in FRIL or MON#1", text)
	}
	var err error
	r.weekdays, err = weekdayField(d).parse(days, d)
	return err
}

// renameWeekdays replaces each weekday number in a field, leaving alone the
// numbers after / and #.
func renameWeekdays(text string, rename func(int) string) string {
	var out strings.Builder
	for i := 0; i < len(text); {
		end := len(text) - len(strings.TrimLeft(text[i:], digits))
		n, ok := number(text[i:end])
		end = max(end, i+1)
		if ok && (i == 0 || text[i-1] == ',' || text[i-1] == '-') {
			out.WriteString(rename(n))
		} else {
			out.WriteString(text[i:end])
		}
		i = end
	}
	return out.String()
}

func hasWeekdayNumber(text string) bool {
	return renameWeekdays(text, func(int) string { return "" }) != text
}

// ambiguousWeekday explains a field that Quartz and Spring read a day apart.
func ambiguousWeekday(text string) error {
	if err := new(dayRule).parseWeekdays(text, withSeconds); err != nil {
		return err
	}
	named := func(sunday int) string {
		return renameWeekdays(text, func(n int) string { return abbreviate(time.Weekday((n + 7 - sunday) % 7).String()) })
	}
	if new(dayRule).parseWeekdays(text, quartz) != nil {
		return fmt.Errorf("weekday %q is ambiguous beside ?, L or #: it is %s in Spring and crontab, and not valid under @quartz, where SUN is 1; write the name",
			text, named(0))
	}
	return fmt.Errorf("weekday %q is ambiguous beside ?, L or #: it is %s in Quartz, but %s in Spring and crontab; write the one you mean, or begin the schedule with @quartz",
		text, named(1), named(0))
}
