package risk

import (
	"slices"
	"strings"
)

type sqlClient struct {
	programs     string
	dialect      dialect
	query, files string // options that give SQL, and files of it
	grammar
}

var sqlClients = [...]sqlClient{
	{"psql pgcli usql ysqlsh vsql", postgres, "-c --command", "-f --file", grammar{valued: "-h -p -U -d -v -o -F -R -P -L"}},
	{"cockroach trino presto cqlsh", postgres, "-e --execute", "-f --file", grammar{}},
	{"mysql mycli mysqlsh", mysql, "-e --execute --init-command", "--file", grammar{valued: "-h -P -u -D -S", attached: "-p"}},
	{"clickhouse clickhouse-client clickhouse-local", mysql, "-q --query", "--queries-file", grammar{valued: "-h -u -d -f"}},
	{"sqlcmd", sqlite, "-Q -q", "-i", grammar{valued: "-S -U -P -d"}},
	{"influx", postgres, "-execute", "", grammar{}},
	{"sqlplus isql", postgres, "", "", grammar{}},
	{"sqlite3 sqlite duckdb litecli", sqlite, "-cmd -c -s", "-init", grammar{valued: "-separator -nullvalue -newline"}},
}

// database judges the clients that take queries.
func (a *analysis) database(c command) bool {
	switch c.name {
	case "redis-cli":
		a.redis(c)
		return true
	case "mongosh":
		a.mongo(c)
		return true
	}
	i := slices.IndexFunc(sqlClients[:], func(client sqlClient) bool { return in(client.programs, c.name) })
	if i < 0 {
		return false
	}
	client := sqlClients[i]
	client.valued += " " + client.query + " " + client.files
	client.prefixes = true
	embedded := in(client.programs, "sqlite3")
	args := c.args
	if embedded { // its switches are whole words after one dash
		args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") && !in(client.valued, arg) })
	}
	c = client.read(c.name, args)
	queries := c.values(client.query)
	if embedded {
		queries = append(queries, from(c.operands, 1)...)
	}
	for _, file := range c.values(client.files) {
		if file != "-" {
			queries = append(queries, unknown)
		}
	}
	if slices.ContainsFunc(c.operands, func(word string) bool { return strings.HasPrefix(word, "@") }) {
		queries = append(queries, unknown)
	}
	if len(queries) == 0 && !c.has("-l --list") || slices.Contains(c.values(client.files), "-") || embedded && len(c.operands) < 2 {
		queries = append(queries, a.stdin.text)
	}
	reports := a.reports
	for _, query := range queries {
		a.sql(c.name, client.dialect, query)
	}
	if embedded && a.reports > reports {
		a.touch(write, c.operand(0)) // so that a grant for SQL does not open the agent's own database
	}
	return true
}

// carriedQueries looks for plainly destructive statements that a program passes on to a database.
func (a *analysis) carriedQueries(c command) {
	for _, text := range append(slices.Clip(c.args), a.stdin.text) {
		if _, query, ok := strings.Cut(text, "query="); ok {
			text = strings.NewReplacer("+", " ", "%20", " ").Replace(query)
		}
		verb, rest, _ := strings.Cut(strings.ToLower(strings.TrimSpace(text[:min(len(text), 64)])), " ")
		if in("drop truncate alter delete", verb) && in("table database schema keyspace user from", leadingWord(rest)) || in("flushall flushdb flush_all", leadingWord(verb)) {
			a.report(Ask, "databases", shown(c.name)+" passes "+shown(strings.ToUpper(verb))+" to a database")
		}
	}
}

const redisReads = "ping echo info dbsize time lastsave role select auth hello quit exit monitor subscribe psubscribe pubsub command get mget getrange strlen" +
	" exists type ttl pttl keys scan randomkey object memory latency hget hmget hgetall hkeys hvals hlen hexists hscan llen lrange lindex" +
	" scard smembers sismember srandmember sscan sinter sunion sdiff zcard zcount zrange zrevrange zrangebyscore zrevrangebyscore zrank zscore zscan" +
	" xlen xrange xrevrange xread xinfo xpending pfcount bitcount getbit json.get save bgsave bgrewriteaof"

func (a *analysis) redis(c command) {
	if c.has("--eval --pipe") || c.fits("--cluster !--cluster=info|--cluster=check") != no {
		a.report(Ask, "databases", "redis-cli runs commands that cannot be seen")
	}
	lines := []string{strings.Join(c.operands, " ")}
	if len(c.operands) == 0 {
		lines = strings.Split(a.stdin.text, "\n")
	}
	for _, line := range lines {
		words := strings.Fields(strings.ToLower(line))
		if a.spend(2); len(words) == 0 {
			continue
		}
		c := command{name: words[0], args: words[1:], operands: words[1:]}
		a.listed(c)
		looks := in("config client slowlog cluster acl module sentinel", c.name) &&
			in("get list info len nodes slots shards whoami masters replicas get-master-addr-by-name", c.operand(0))
		if !looks && !in(redisReads, c.name) {
			a.report(Ask, "databases", "redis-cli runs "+shown(strings.ToUpper(c.name))+", which is not read-only")
		}
	}
}

const mongoReads = "find findOne count countDocuments estimatedDocumentCount distinct aggregate limit skip sort project pretty toArray forEach map explain" +
	" stats status serverStatus hostInfo version hello isMaster conf currentOp dataSize totalSize getIndexes getCollection getCollectionNames getCollectionInfos" +
	" getSiblingDB getName getMongo getDBs getDBNames getUsers printReplicationInfo printSecondaryReplicationInfo print printjson log stringify" +
	" ObjectId ISODate Date now function if for"

// mongo lets JavaScript run only if all that it calls is known to read.
func (a *analysis) mongo(c command) {
	scripts := c.values("--eval")
	if c.has("-f --file") || slices.ContainsFunc(c.operands, func(word string) bool { return strings.HasSuffix(word, ".js") }) {
		scripts = append(scripts, unknown)
	} else if len(scripts) == 0 {
		scripts = append(scripts, a.stdin.text)
	}
	for _, text := range scripts {
		risky := strings.HasPrefix(text, unknown) || strings.Contains(text, "$out") || strings.Contains(text, "$merge") || strings.Contains(text, "`")
		for previous := ""; text != "" && !risky; text = strings.TrimSpace(text) {
			a.spend(1)
			word := leadingWord(text)
			switch {
			case text[0] == '"' || text[0] == '\'':
				_, text = until(text[1:], text[0])
				continue
			case text[0] == '(' && in("runCommand adminCommand", previous):
				risky = !in("ping listDatabases serverStatus replSetGetStatus buildInfo dbStats", leadingWord(strings.TrimLeft(text, `({ "'`)))
			case text[0] == '(':
				risky = (in("] )", previous) || leadingWord(previous) != "") && !in(mongoReads, previous)
			}
			previous, text = text[:max(1, len(word))], text[max(1, len(word)):]
		}
		if risky {
			a.report(Ask, "databases", "mongosh runs code that is not known to be read-only")
		}
	}
}
