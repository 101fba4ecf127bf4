package importer

import (
	"fmt"
	"strings"
	"testing"

	"ejd/pkg/job"
)

func TestCrontab(t *testing.T) {
	const (
		all = "user: ann\nmisfire: skip\nhosts: {host: web-1.test}\non_disconnect: continue\n"
		env = `MAILTO: ops@example.org, SHELL: /bin/bash, GREETING: " hello ", UNEXPANDED: $HOME/bin`
	)
	text := sample(t, "user.crontab")
	for _, text := range []string{text, fromWindows(text)} {
		r := read(t, Crontab, text, Options{Timezone: "Europe/Berlin", User: "ann", Host: "web-1.test"})
		wantJobs(t, r, all+`
name: manage-clearsessions-web-1
schedule: 17 * * * *
timezone: Europe/Berlin
command: cd /srv/app && nice -n 10 ./manage.py clearsessions
env: {PATH: "/usr/bin:/bin", SHELL: /bin/sh}
---
`+all+`
name: backup-web-1
description: Back up the database, every night
schedule: 30 2 * * *
timezone: Europe/Berlin
command: /usr/local/bin/backup.sh --to /backup/$(date +%Y%m%d).gz
shell: /bin/bash
env: {PATH: "/usr/bin:/bin", `+env+`}
---
`+all+`
name: backup-2-web-1
schedule: "@weekly"
timezone: Europe/Berlin
command: flock -n /run/lock/backup.lock /usr/local/bin/backup.sh --full
shell: /bin/bash
env: {PATH: "/usr/bin:/bin", `+env+`}
---
`+all+`
name: mail-web-1
description: 工作日提醒
schedule: 0 22 * * mon-fri
timezone: Asia/Shanghai
command: mail -s "It's 10pm" joe
stdin: "Joe,\n\n100% done?\n"
shell: /bin/bash
dir: /srv/reports
env: {PATH: "/opt/bin:/usr/bin", HOME: /srv/reports, CRON_TZ: Asia/Shanghai, `+env+`}
`)
		wantNotes(t, r, "f:6: note: MAILTO", "f:20: left out: @reboot", "f:21: note: the schedules below")
	}
}

func TestSystemCrontabForTheCluster(t *testing.T) {
	r := read(t, Crontab, `RANDOM_DELAY=5
# *  *  *  *  * user-name command to be executed
-25 6	* * 7	www-data	test -x /usr/sbin/anacron || { cd / && run-parts --report /etc/cron.daily; }
@daily /bin/no-user here`, Options{System: true, Prefix: "sys-"})
	wantJobs(t, r, `
name: sys-cron.daily
schedule: 25 6 * * 7
user: www-data
command: test -x /usr/sbin/anacron || { cd / && run-parts --report /etc/cron.daily; }
env: {PATH: "/usr/bin:/bin", SHELL: /bin/sh, RANDOM_DELAY: 5}
jitter: 5m
misfire: skip`)
	wantNotes(t, r, "f:4: left out: expected five time fields or a macro, a user")
}

// The rows with backslashes are what Debian's cron 3.0pl1 does with them.
func TestPercent(t *testing.T) {
	for _, tc := range []struct{ entry, script, stdin string }{
		{`date +\%Y\%m\%d`, `date +%Y%m%d`, ""},
		{`cat%one%two`, "cat", "one\ntwo\n"},
		{`cat %`, "cat", ""},
		{`printf 'a\\b' 'c\d' 'e\\\%f'`, `printf 'a\b' 'c\d' 'e\%f'`, ""},
		{`cat %a\%b\\c\d\\%e%`, "cat", `a%b\\c\d\%e` + "\n"},
	} {
		j := read(t, Crontab, "0 5 * * * "+tc.entry, Options{}).Files[0].Job
		if j.Command.Script != tc.script || j.Stdin != tc.stdin {
			t.Errorf("%s: got %q with input %q", tc.entry, j.Command.Script, j.Stdin)
		}
	}
}

func TestNamesSayWhatACommandDoes(t *testing.T) {
	for script, want := range map[string]string{
		`certbot renew -q`: "certbot-renew",
		`cd /var/www && php8.2 artisan schedule:run >> /dev/null 2>&1`:  "artisan-schedule-run",
		`[ -x /usr/lib/php/sessionclean ] && /usr/lib/php/sessionclean`: "sessionclean",
		`A=1 timeout 5m ionice -c 3 "$HOME/bin/备份.sh"`:                  "备份",
		`/bin/bash -l -c 'cd /app && bundle exec rake db:sweep'`:        "rake-db-sweep",
		`sleep $((RANDOM % 60)); sudo -u postgres vacuumdb -a`:          "vacuumdb",
		`. ~/.profile; python3 -m reports`:                              "reports",
		`curl https://user:secret@app.test/`:                            "curl",
		`python3 -c 'print(1)'`:                                         "python3",
		`perl -le 'login("hunter2")'`:                                   "perl",
		`php -r 'login("hunter2");'`:                                    "php",
		`sh -ec 'mysqldump -phunter2 app'`:                              "mysqldump",
		`echo hello`:                                                    "echo",
		`"$JOB"`:                                                        "",
		`echo "unclosed`:                                                "",
	} {
		if got := nameOf(parseShell(script)); got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestEveryEntryIsImportedOrNamed(t *testing.T) {
	r := read(t, Crontab, `61 * * * * late
0 0 30 2 * never
0 5 * * *
*/5 * * * * ? seconds
0 5 * * * root /bin/true
0 5 * * * caf`+"\xe9"+`
0 5 * * * nohup server &
CRON_TZ=Mars/Olympus
@daily elsewhere
CRON_TZ=
@daily a=b`, Options{})
	wantNotes(t, r, "f:1: left out", "f:2: left out", "f:3: left out: expected NAME=value", "f:4: left out: there are more than",
		"f:5: left out: the command begins with root", "f:6: left out: the line is not UTF-8",
		"f:7: note: server starts a process in the background", "f:8: note", "f:9: left out")
	if len(r.Files) != 2 || r.Files[1].Job.Name != "cron" || r.LeftOut() != 7 {
		t.Errorf("got %d jobs, %d left out", len(r.Files), r.LeftOut())
	}
}

func TestInputThatIsNotText(t *testing.T) {
	_, err := Crontab("f", strings.NewReader("\x7fELF\x00"), Options{})
	wantError(t, err, "f is not text")
	_, err = Crontab("f", strings.NewReader(strings.Repeat("#", maxInput+1)), Options{})
	wantError(t, err, "larger than 32 MiB")
}

func TestTheLimitOfJobs(t *testing.T) {
	_, err := Crontab("f", strings.NewReader(strings.Repeat("@daily a\n", job.MaxJobs+1)), Options{})
	wantError(t, err, "more than the 20000 jobs")
}

func FuzzCrontab(f *testing.F) { fuzz(f, Crontab, "user.crontab") }

func BenchmarkCrontab(b *testing.B) {
	for _, lines := range []int{100, 1000, 10000} {
		b.Run(fmt.Sprint(lines), func(b *testing.B) {
			text := strings.Repeat("# Back up\n30 2 * * * cd /srv && ./backup.sh > /dev/null\n", lines)
			for b.Loop() {
				read(b, Crontab, text, Options{Host: "web-1"})
			}
		})
	}
}
