package exec

import (
	"os"
	"strings"
	"testing"
)

func TestResultCannotBeTurnedAgainstTheWarden(t *testing.T) {
	t.Parallel()
	r := open(t, options(t))
	must(t, os.WriteFile(r.dir+"/secret", []byte("secret"), 0o600))
	for i, test := range []struct{ script, result, reason string }{
		{`ln -sf "$PWD/secret" "$EJD_OUTPUT"`, "", "EJD_OUTPUT was ignored"},
		{`rm "$EJD_OUTPUT"; mkfifo "$EJD_OUTPUT"`, "", "EJD_OUTPUT was ignored"},
		{`rm "$EJD_OUTPUT"; mkdir "$EJD_OUTPUT"`, "", "EJD_OUTPUT was ignored"},
		{`echo secret >"$EJD_OUTPUT.other"; ln -f "$EJD_OUTPUT.other" "$EJD_OUTPUT"`, "", "EJD_OUTPUT was ignored"},
		{`truncate -s 1T "$EJD_OUTPUT"`, strings.Repeat("\x00", maxResult), "first 4 KiB"},
		{`printf whole >"$EJD_OUTPUT.new"; mv "$EJD_OUTPUT.new" "$EJD_OUTPUT"`, "whole", ""},
		{`chmod 666 "$EJD_OUTPUT"`, "", ""},
		{`rm -r "${EJD_OUTPUT%/*}"`, "", ""},
	} {
		e := r.run(r.shell(ID(2*i), test.script))
		wantEnding(t, e, Exited, 0, test.reason)
		wantText(t, e.Result, test.result)
		wantText(t, r.run(r.shell(ID(2*i+1), `stat -c '%F %a' "$EJD_OUTPUT"`)).Output, "regular empty file 600\n")
	}
}

func TestOtherUser(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		r := open(t, o)
		wantEnding(t, r.run(r.shell(1, "true")), Exited, 0, "") // Its file is now in the pool.
		c := shell(2, "/", `id -u >/dev/stderr; id -G; stat -c '%u %a' "$EJD_OUTPUT" "$EJD_RESULTS"; cat /dev/stdin "$EJD_RESULTS"
			ls "${EJD_OUTPUT%/*}" 2>/dev/null; rm -f "$EJD_OUTPUT" 2>/dev/null; printf mine >"$EJD_OUTPUT"`)
		c.User, c.Stdin, c.Results = &User{UID: 61234, GID: 61234, Groups: []uint32{61235}}, "in\n", []byte("[]")
		e := r.run(c)
		if os.Geteuid() != 0 {
			wantEnding(t, e, Exited, 126, "only an agent that runs as root")
			return
		}
		wantText(t, e.Output, "61234\n61234 61235\n61234 600\n61234 400\nin\n[]")
		wantText(t, e.Result, "mine")
	})
}

func TestPoolIsBoundedAndShrinksLate(t *testing.T) {
	t.Parallel()
	var discarded []int
	p := pool[int]{discard: func(n int) { discarded = append(discarded, n) }}
	for n := range poolLimit + 1 {
		p.put(n, 1)
	}
	newest, _ := p.take(func(int) bool { return true })
	p.put(newest, Instant(poolKeep))
	if p.trim(Instant(poolKeep)); newest != poolLimit || len(discarded) != 1 {
		t.Errorf("took %d, and discarded %v", newest, discarded)
	}
	if !p.trim(Instant(poolKeep)+1) || p.size() != 1 {
		t.Errorf("%d are left, and only the one in use should be", p.size())
	}
}
