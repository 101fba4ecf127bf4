package history

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5/pgconn"
)

const postgresFormat = "ejd history, format 1"

// The lock keeps agents that start together from colliding in the catalog. The
// test before it lets a role that may not create tables use one that exists.
const createTable = `
DO $$ BEGIN
	IF to_regclass('ejd_history') IS NOT NULL THEN RETURN; END IF;
	PERFORM pg_advisory_xact_lock(hashtext('ejd_history'));
	CREATE TABLE ejd_history (
		job text NOT NULL, run_id text NOT NULL, shard integer NOT NULL, attempt integer NOT NULL,
		step text NOT NULL, host text NOT NULL, total integer NOT NULL,
		agent text NOT NULL, cause text NOT NULL, token bigint,
		scheduled_at timestamptz NOT NULL, zone_offset integer NOT NULL, first_at timestamptz, count bigint,
		started_at timestamptz, ended_at timestamptz NOT NULL,
		result text NOT NULL, exit_code integer, reason text NOT NULL, final boolean NOT NULL,
		output_size bigint NOT NULL, certainty smallint NOT NULL,
		PRIMARY KEY (job, run_id, shard, attempt, step, host));
	CREATE INDEX ON ejd_history (job, ended_at);
	COMMENT ON TABLE ejd_history IS '` + postgresFormat + `';
EXCEPTION WHEN duplicate_table THEN RETURN;
END $$`

const (
	postgresKey    = `job, run_id, shard, attempt, step, host`
	postgresValues = `total, agent, cause, token, scheduled_at, zone_offset, first_at, count,
		started_at, ended_at, result, exit_code, reason, final, output_size, certainty`

	// Rows are locked in the order of their keys, so two agents cannot deadlock.
	insertRows = `
INSERT INTO ejd_history (` + postgresKey + `, ` + postgresValues + `)
SELECT DISTINCT ON (` + postgresKey + `) ` + postgresKey + `, ` + postgresValues + `
FROM json_populate_recordset(NULL::ejd_history, $1) ORDER BY ` + postgresKey + `
ON CONFLICT (` + postgresKey + `) DO UPDATE SET (` + postgresValues + `) = (SELECT ` + postgresValues + ` FROM (SELECT excluded.*) AS better)
WHERE excluded.certainty > ejd_history.certainty`
)

// postgres is a connection, made when needed, to the table that all agents write.
type postgres struct {
	url, agent string
	password   string
	conn       *pgconn.PgConn
	// table tells the connected table from any other, and from one made anew.
	table string
}

func (p *postgres) connect(ctx context.Context) error {
	if p.conn != nil {
		return nil
	}
	config, err := pgconn.ParseConfig(p.url)
	// The parser's errors quote the URL. An @ out of place means that a piece of
	// the password was taken for a name, which later errors would quote.
	if err != nil || strings.Contains(config.Host+config.Database, "@") {
		return errors.New("history.postgres cannot be used: write it like postgres://user:password@host:5432/database, " +
			"percent-encode the password, and check any file that it names")
	}
	p.password = config.Password
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "ejd "+p.agent)
	if p.conn, err = pgconn.ConnectConfig(ctx, config); err != nil {
		return err
	}
	if encoding := p.conn.ParameterStatus("server_encoding"); encoding != "UTF8" && encoding != "SQL_ASCII" {
		return fmt.Errorf("the database's encoding, %s, cannot hold every name; use one made with ENCODING UTF8", encoding)
	}
	if err := p.conn.Exec(ctx, createTable).Close(); err != nil {
		return err
	}
	found := p.conn.ExecParams(ctx, `SELECT 'ejd_history'::regclass::oid, obj_description('ejd_history'::regclass, 'pg_class')`,
		nil, nil, nil, nil).Read()
	if found.Err != nil {
		return found.Err
	}
	oid, format := found.Rows[0][0], string(found.Rows[0][1])
	if format != postgresFormat {
		return fmt.Errorf("the table ejd_history is marked %q, and this ejd writes %q; upgrade ejd, or use another schema", format, postgresFormat)
	}
	p.table = fmt.Sprintf("%s:%d/%s/%s", config.Host, config.Port, config.Database, oid)
	return nil
}

func (p *postgres) close() {
	if p.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = p.conn.Close(ctx) // the socket is closed whatever becomes of the goodbye
		p.conn = nil
	}
}

// describe words an error on one line, without the password.
func (p *postgres) describe(err error) string {
	text := err.Error()
	if p.password != "" {
		text = strings.ReplaceAll(text, p.password, "***")
	}
	return strings.Join(strings.Fields(text), " ")
}

// postgresRow has the table's columns as its JSON.
type postgresRow struct {
	Entry
	Step       string `json:"step"`
	Host       string `json:"host"`
	ZoneOffset int64  `json:"zone_offset"`
	Certainty  int    `json:"certainty"`
}

func (p *postgres) insert(ctx context.Context, entries []Entry) error {
	rows := make([]postgresRow, len(entries))
	for i, e := range entries {
		rows[i] = newPostgresRow(e)
	}
	data, err := json.Marshal(rows)
	if err != nil {
		return err
	}
	return p.conn.ExecParams(ctx, insertRows, [][]byte{data}, nil, nil, nil).Read().Err
}

// newPostgresRow mends whatever the server would refuse, since one such entry
// would hold up all that follow it.
func newPostgresRow(e Entry) postgresRow {
	row := postgresRow{Entry: e, Step: e.Step, Host: e.Host, ZoneOffset: offset(e.ScheduledAt), Certainty: e.certainty()}
	for _, text := range []*string{&row.Job, &row.RunID, &row.Step, &row.Host, &row.Agent, &row.Cause, &row.Result, &row.Reason} {
		// Map mends invalid UTF-8. JSON escapes the two separators, and an
		// SQL_ASCII database refuses escapes beyond ASCII.
		*text = strings.Map(func(r rune) rune {
			if r == 0 || r == '\u2028' || r == '\u2029' {
				return unicode.ReplacementChar
			}
			return r
		}, *text)
	}
	for _, t := range []*time.Time{&row.ScheduledAt, &row.FirstAt, row.StartedAt, &row.EndedAt} {
		if t != nil {
			const firstMicro, lastMicro = -62135596800e6, 253402300799e6 // the years 1 and 9999
			*t = time.UnixMicro(min(max(t.UnixMicro(), firstMicro), lastMicro)).UTC()
		}
	}
	return row
}
