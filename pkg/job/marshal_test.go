package job

import (
	"math/rand/v2"
	"testing"
)

func TestMarshalLeavesOutDefaults(t *testing.T) {
	j := mustParse(t, "{command: ./run now, schedule: '@daily', kill_grace: 10s, shards: 1, timeout: 90m}")[0]
	j.Spec.Timezone = ""
	got, err := Marshal(j)
	if want := "name: a\nschedule: \"@daily\"\ncommand: ./run now\ntimeout: 1h30m\n"; string(got) != want || err != nil {
		t.Errorf("got %v and\n%s", err, got)
	}
	j.Stdin = "caf\xe9"
	if _, err := Marshal(j); err == nil {
		t.Error("wrote text that is not UTF-8")
	}
}

func TestAnyTextReadsBackTheSame(t *testing.T) {
	pieces := []string{
		" ", "\t", "\n", "\r", "a", "#", ":", "-", "!", "*", "&", "'", `"`, `\`, "|", ",", "[", "{", "?", "~", "null", "010", "<<", "---",
		"é", "😀", "\x1b", "\u0085", "\u00a0", "\u2028", "\ufeff", "2027-01-01", "=",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		text := ""
		for range random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		j := mustParse(t, "command: a")[0]
		j.Stdin, j.Env, j.Command = text, map[string]string{"A": text}, &Command{Argv: []string{"a", text}}
		written, err := Marshal(j)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if !mustParse(t, string(written))[0].Same(j) {
			t.Fatalf("%q became\n%s", text, written)
		}
	}
}
