package main

import (
	"fmt"
	"strconv"
	"time"
)

const (
	layout = "%-56s %12s %12s %7s  %-16s %s\n"
	// noTarget marks a figure that is only reported.
	noTarget = -1
)

func heading(title string) { fmt.Printf("\n"+layout, title, "FIGURE", "FLOOR", "RATIO", "TARGET", "") }

func mark(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

func number(value float64, unit string) string {
	decimals := 2
	if value >= 100 || value == float64(int64(value)) {
		decimals = 0
	}
	return strconv.FormatFloat(value, 'f', decimals, 64) + unit
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// figure prints a value that should be no more than most.
func figure(what string, value, most float64, unit string) {
	if most < 0 {
		fmt.Printf(layout, what, number(value, unit), "", "", "", "")
		return
	}
	fmt.Printf(layout, what, number(value, unit), "", "", number(most, unit), mark(value <= most))
}

func duration(what string, value, most time.Duration) {
	figure(what, milliseconds(value), milliseconds(most), " ms")
}

func besideFloor(what string, value, floor time.Duration, target, verdict string) {
	fmt.Printf(layout, what, number(milliseconds(value), " ms"), number(milliseconds(floor), " ms"),
		fmt.Sprintf("%.2f", float64(value)/float64(floor)), target, verdict)
}

func timesFloor(what string, value, floor time.Duration, factor float64) {
	besideFloor(what, value, floor, fmt.Sprintf("%g x floor", factor), mark(float64(value) <= factor*float64(floor)))
}

func aboveFloor(what string, value, floor, allowance time.Duration) {
	besideFloor(what, value, floor, fmt.Sprintf("floor + %s", allowance), mark(value <= floor+allowance))
}
