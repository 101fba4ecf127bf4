package suggest

import "testing"

func TestClosest(t *testing.T) {
	known := []string{"schedule", "shell", "shards", "name", "env", "env_file", "kill_grace", "备份数据"}
	for word, want := range map[string]string{
		"schedul": "schedule", "Schedule": "schedule", "sched": "schedule", "sehll": "shell", "shard": "shards",
		"envfile": "env_file", "kill-grace": "kill_grace", "environment": "env", "备份数具": "备份数据",
		"banana": "", "x": "", "": "",
	} {
		if got, ok := Closest(word, known); got != want || ok != (want != "") {
			t.Errorf("%q: got %q, %v; want %q", word, got, ok, want)
		}
	}
}

func TestATieDoesNotDependOnOrder(t *testing.T) {
	for _, known := range [][]string{{"web-1", "web-2"}, {"web-2", "web-1"}} {
		if got := Hint("web-3", known); got != `; did you mean "web-1"?` {
			t.Errorf("%v: got %s", known, got)
		}
	}
}
