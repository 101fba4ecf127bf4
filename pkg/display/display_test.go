package display_test

import (
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"ejd/pkg/display"
)

func TestRelative(t *testing.T) {
	now := time.Date(2027, 1, 2, 15, 0, 0, 0, time.UTC)
	for offset, want := range map[time.Duration]string{
		300 * time.Millisecond:          "in 1s",
		40 * time.Second:                "in 40s",
		59*time.Second + 1:              "in 1m",
		200 * time.Second:               "in 3m20s",
		25*time.Minute + 10*time.Second: "in 25m",
		52 * time.Hour:                  "in 2d4h",
		400 * 24 * time.Hour:            "in 400d",
		26296 * 24 * time.Hour:          "in 72y",
		0:                               "just now",
		-2500 * time.Millisecond:        "2s ago",
		-5 * time.Hour:                  "5h ago",
	} {
		if got := display.Relative(now.Add(offset), now); got != want {
			t.Errorf("%v from now is %q, want %q", offset, got, want)
		}
	}
	if got := display.Relative(now.AddDate(900, 0, 0), now); got != "in 900y" {
		t.Errorf("a time past the longest duration is %q", got)
	}
}

func TestList(t *testing.T) {
	for names, want := range map[string]string{"": "", "a": "a", "a b": "a and b", "a b c d": "a, b, c and d", "a b c d e": "a, b, c and 2 more"} {
		if got := display.List(strings.Fields(names)); got != want {
			t.Errorf("List(%s) = %q, want %q", names, got, want)
		}
	}
}

func TestTableAlignsWideNamesAndDropsEmptyColumns(t *testing.T) {
	var out strings.Builder
	display.NewScreen(&out).Table([]string{"JOB", "UNUSED", "LAST", "WHY"}, [][]display.Cell{
		{display.Bold.Of("数据备份"), {}, {}, {Text: "a\nb\x1b[2J"}},
		{{Text: "tick"}, {}, display.Green.Of("ok"), {}},
	})
	const want = "JOB       LAST  WHY\n" +
		"数据备份  -     a b␛[2J\n" +
		"tick      ok\n"
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &out, want)
	}
}

func TestColourTakesNoRoom(t *testing.T) {
	var out strings.Builder
	display.Screen{Writer: &out, Colour: true}.Table(nil, [][]display.Cell{{display.Red.Of("a"), {Text: "x"}}, {{Text: "bb"}, {Text: "y"}}})
	if want := "\x1b[31ma\x1b[0m   x\nbb  y\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func TestStreamCleansOnlyForATerminal(t *testing.T) {
	const written = "好\x1b]0;title\a\tx\xff\n"
	for terminal, want := range map[bool]string{false: written, true: "好␛]0;title␇\tx\ufffd\n"} {
		var out strings.Builder
		stream := display.Screen{Writer: &out, Terminal: terminal}.Stream()
		for i := range len(written) {
			if _, err := stream.Write([]byte{written[i]}); err != nil {
				t.Fatal(err)
			}
		}
		if stream.Close(); out.String() != want {
			t.Errorf("terminal %v: got %q, want %q", terminal, &out, want)
		}
	}
}

func TestFrameFitsTheTerminal(t *testing.T) {
	var out strings.Builder
	display.Screen{Writer: &out, Terminal: true, Height: 4}.Frame("one\ntwo\nthree\nfour\nfive\n")
	if got := out.String(); strings.Count(got, "\n") != 3 || !strings.Contains(got, "two") || !strings.Contains(got, "and 3 more lines") {
		t.Errorf("got %q", got)
	}
}

func FuzzClean(f *testing.F) {
	f.Add("a\x1b[31m\u009b\u202e\x7f\xc3")
	f.Fuzz(func(t *testing.T, text string) {
		if clean := display.Clean(text); !utf8.ValidString(clean) || strings.ContainsFunc(clean, unicode.IsControl) {
			t.Errorf("Clean(%q) = %q", text, clean)
		}
	})
}
