package risk

import (
	"errors"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// shellState is what is known of the shell at one point of the line.
type shellState struct {
	dirs      []string          // where it may be, the likeliest first
	vars      map[string]string // variables whose value is certain
	assigned  []string          // every name assigned so far, in order
	untracked bool              // IFS or an attribute has changed what variables expand to
	functions map[string]*syntax.Stmt
	stdin     stream
}

// stream is what is known of a command's input or output. The zero value is no input.
type stream struct {
	open     bool
	text     string   // unknown, or with unknown parts
	heredoc  bool     // it is a here-document
	download bool     // it comes from the network
	folders  []string // if it lists files, they may be in these

	takers *[]command // if set, collects the commands that are given it
}

func opaque() stream { return stream{open: true, text: unknown} }

var errTooDeep = errors.New("nested too deeply")

// shallowReader stops the parser, which recurses without limit, once its stack is deep.
type shallowReader struct{ *strings.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	const maxFrames = 3000
	var frame [1]uintptr
	if r.Len() > 0 && r.Len() < int(r.Size()) && runtime.Callers(maxFrames, frame[:]) > 0 {
		return 0, errTooDeep
	}
	return r.Reader.Read(p)
}

// parse returns the statements before any error, since a shell runs those.
func parse(text string) (stmts []*syntax.Stmt, failure error) {
	for stmt, err := range syntax.NewParser().StmtsSeq(shallowReader{strings.NewReader(text)}) {
		if err != nil {
			failure = err
		} else {
			stmts = append(stmts, stmt)
		}
	}
	return stmts, failure
}

// script judges text that the current shell runs.
func (a *analysis) script(text string) {
	a.spend(5 + len(text)/16)
	stmts, err := parse(text)
	if errors.Is(err, errTooDeep) {
		panic(exhausted{})
	}
	a.list(stmts)
	if err == nil {
		return
	}
	a.unseen("it does not parse as a shell command")
	// The shell may accept what the parser does not, so a hardline command is still looked for.
	if lines := strings.Split(text, "\n"); len(lines) > 1 {
		for _, line := range lines {
			a.script(line)
		}
	}
}

// child judges text that a new shell runs, with params as $0, $1 and so on.
func (a *analysis) child(text string, params ...string) {
	outer := a.shellState
	a.shellState = shellState{dirs: a.dirs, stdin: a.stdin}
	a.setParams(params)
	a.script(text)
	a.shellState = outer
}

func (a *analysis) list(stmts []*syntax.Stmt) (out stream) {
	for _, stmt := range stmts {
		before := a.dirs
		out = a.stmt(stmt)
		a.mayBeIn(before) // a cd can fail
	}
	if len(stmts) != 1 {
		out.open, out.text = true, unknown
	}
	return out
}

func (a *analysis) mayBeIn(dirs []string) {
	const maxDirs = 8
	for _, dir := range dirs {
		if len(a.dirs) < maxDirs && !slices.Contains(a.dirs, dir) {
			a.dirs = append(slices.Clip(a.dirs), dir)
		}
	}
}

// maybe judges code that may not run, so what it assigns is not certain afterwards.
func (a *analysis) maybe(judge func()) {
	mark, dirs := len(a.assigned), a.dirs
	judge()
	a.forgetSince(mark)
	a.mayBeIn(dirs)
}

func (a *analysis) subshell(judge func()) {
	dirs := a.dirs
	a.maybe(judge)
	a.dirs = dirs
}

// loop judges a body again if its first round changed a variable that was certain.
func (a *analysis) loop(body func()) {
	for known := -1; known != len(a.vars); {
		a.spend(1)
		known = len(a.vars)
		a.maybe(body)
	}
}

// stmt judges one statement and returns its output.
func (a *analysis) stmt(stmt *syntax.Stmt) (out stream) {
	out = opaque()
	judge := func() {
		stdin := a.stdin
		emptied := a.redirect(stmt.Redirs)
		out = a.compound(stmt.Cmd)
		if strings.TrimSpace(out.text) == "" {
			a.touch(empty, emptied...)
		}
		a.stdin = stdin
	}
	if stmt.Background {
		a.nested(func() { a.subshell(judge) })
	} else {
		a.nested(judge)
	}
	return out
}

func (a *analysis) compound(cmd syntax.Command) stream {
	out := opaque()
	switch cmd := cmd.(type) {
	case nil:
		out.text = ""
	case *syntax.CallExpr:
		out = a.call(cmd)
	case *syntax.BinaryCmd:
		out = a.chain(cmd)
	case *syntax.Block:
		out = a.list(cmd.Stmts)
	case *syntax.Subshell:
		a.subshell(func() { out = a.list(cmd.Stmts) })
	case *syntax.IfClause:
		for ; cmd != nil; cmd = cmd.Else {
			a.maybe(func() { a.list(cmd.Cond); a.list(cmd.Then) })
		}
	case *syntax.CaseClause:
		a.search(cmd.Word)
		for _, item := range cmd.Items {
			a.fields(item.Patterns)
			a.maybe(func() { a.list(item.Stmts) })
		}
	case *syntax.WhileClause:
		a.loop(func() { a.list(cmd.Cond); a.list(cmd.Do) })
	case *syntax.ForClause:
		a.forLoop(cmd)
	case *syntax.FuncDecl:
		a.define(cmd)
	case *syntax.DeclClause:
		a.declare(cmd)
	default:
		a.search(cmd)
	}
	return out
}

// search judges the statements within any other kind of node.
func (a *analysis) search(node syntax.Node) {
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst, *syntax.ProcSubst:
			a.part(node.(syntax.WordPart), unquoted, false)
			return false
		case *syntax.Stmt:
			a.maybe(func() { a.stmt(node) })
			return false
		case *syntax.SglQuoted:
			a.subscript(node.Value)
		}
		a.spend(1)
		return true
	})
}

// chain judges commands joined by pipes, && and ||. The tree leans left, and may be long.
func (a *analysis) chain(last *syntax.BinaryCmd) stream {
	piped := func(link *syntax.BinaryCmd) bool { return link.Op == syntax.Pipe || link.Op == syntax.PipeAll }
	links := []*syntax.BinaryCmd{last}
	for {
		left := links[len(links)-1].X
		link, ok := left.Cmd.(*syntax.BinaryCmd)
		if !ok || piped(link) != piped(last) || len(left.Redirs) > 0 {
			break
		}
		links = append(links, link)
	}
	slices.Reverse(links)
	var out stream
	if piped(last) {
		stdin := a.stdin
		a.subshell(func() { out = a.stmt(links[0].X) })
		for _, link := range links {
			a.stdin = out
			a.subshell(func() { out = a.stmt(link.Y) })
		}
		a.stdin = stdin
		return out
	}
	dirs := a.dirs
	a.stmt(links[0].X)
	mark := len(a.assigned)
	for _, link := range links {
		if link.Op == syntax.AndStmt {
			a.stmt(link.Y)
			continue
		}
		a.forgetSince(mark)
		a.mayBeIn(dirs)
		a.maybe(func() { a.stmt(link.Y) })
	}
	a.forgetSince(mark)
	return opaque()
}

func (a *analysis) forLoop(loop *syntax.ForClause) {
	name, items := "", []string{unknown}
	if each, ok := loop.Loop.(*syntax.WordIter); !ok {
		a.search(loop.Loop)
	} else if name = each.Name.Value; len(each.Items) > 0 {
		items = a.fields(each.Items)
	}
	a.loop(func() {
		for i, item := range items {
			tooMany := i >= 32 || i > 0 && a.steps > maxSteps/4
			if tooMany {
				item = unknown
			}
			a.maybe(func() { a.set(name, item); a.list(loop.Do) })
			if tooMany {
				break
			}
		}
	})
}

// define judges a function knowing nothing, since it may be called on a later line.
func (a *analysis) define(fn *syntax.FuncDecl) {
	outer := a.shellState
	a.shellState = shellState{dirs: a.dirs}
	a.stmt(fn.Body)
	a.shellState = outer
	if fn.Name == nil {
		return
	}
	if a.functions == nil {
		a.functions = map[string]*syntax.Stmt{}
	}
	a.functions[fn.Name.Value] = fn.Body
	callsItself := func(stmt *syntax.Stmt) bool {
		call, ok := stmt.Cmd.(*syntax.CallExpr)
		return ok && len(call.Args) == 1 && a.text(call.Args[0], unquoted) == fn.Name.Value
	}
	syntax.Walk(fn.Body, func(node syntax.Node) bool {
		if stmt, ok := node.(*syntax.Stmt); ok {
			pipe, _ := stmt.Cmd.(*syntax.BinaryCmd)
			if stmt.Background && callsItself(stmt) || pipe != nil && pipe.Op == syntax.Pipe && callsItself(pipe.Y) {
				a.report(Hardline, "fork-bomb", "it starts copies of itself without end")
			}
		}
		a.spend(1)
		return true
	})
}

func (a *analysis) declare(decl *syntax.DeclClause) {
	args := []string{decl.Variant.Value}
	for _, assign := range decl.Args {
		switch {
		case !assign.Naked:
			a.assign(assign, true)
		case assign.Name != nil:
			args = append(args, assign.Name.Value)
		default:
			args = append(args, a.fields([]*syntax.Word{assign.Value})...)
		}
	}
	a.run(args)
}

// assign judges an assignment. One that only prefixes a command does not last.
func (a *analysis) assign(assign *syntax.Assign, lasts bool) {
	value := unknown
	if assign.Append || assign.Index != nil || assign.Array != nil {
		a.search(assign)
	} else {
		value = a.text(assign.Value, unquoted)
	}
	a.environment(assign.Name.Value, value)
	if lasts {
		a.set(assign.Name.Value, value)
	} else {
		a.forget(assign.Name.Value)
	}
}

func (a *analysis) call(call *syntax.CallExpr) stream {
	args := a.fields(call.Args)
	for _, assign := range call.Assigns {
		a.assign(assign, len(args) == 0)
	}
	if len(args) == 0 {
		return opaque()
	}
	if body := a.functions[args[0]]; body != nil {
		delete(a.functions, args[0]) // so that recursion ends
		a.maybe(func() { a.setParams(args); a.stmt(body) })
		a.functions[args[0]] = body
	}
	return a.run(args)
}

// redirect judges redirections, sets the input, and returns the files that are cut to nothing first.
func (a *analysis) redirect(redirects []*syntax.Redirect) (truncated []string) {
	for _, r := range redirects {
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			quoting := inHeredoc
			if delimiter := r.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
				quoting = verbatim
			}
			a.stdin = stream{open: true, heredoc: true, text: a.text(r.Hdoc, quoting)}
			continue
		case syntax.WordHdoc:
			a.stdin = stream{open: true, text: a.text(r.Word, unquoted)}
			continue
		}
		for _, file := range a.fields([]*syntax.Word{r.Word}) {
			switch {
			case (r.Op == syntax.DplIn || r.Op == syntax.DplOut) && strings.Trim(file, "0123456789-") == "":
			case strings.HasPrefix(file, "/dev/tcp/") || strings.HasPrefix(file, "/dev/udp/"):
				// Opening a port to see whether it answers is routine; a shell or data on it is not.
				if r.Op != syntax.RdrIn && r.Op != syntax.RdrOut || r.N != nil {
					a.report(Ask, "reverse-shell", "it keeps a raw network connection open for a program")
				}
				if r.Op == syntax.RdrIn || len(redirects) > 1 {
					a.stdin = opaque()
				}
			case r.Op == syntax.RdrIn || r.Op == syntax.DplIn:
				a.touch(read, file)
				if a.stdin = opaque(); file == "/dev/null" {
					a.stdin = stream{}
				}
			case r.Op == syntax.AppOut || r.Op == syntax.AppAll:
				a.touchAs(redirectKey, write, file)
			case r.Op == syntax.RdrInOut:
				a.touch(read|write|rewrite, file)
				a.stdin = opaque()
			default:
				a.touchAs(redirectKey, overwrite, file)
				if r.N == nil || r.N.Value == "1" {
					truncated = append(truncated, file)
				}
			}
		}
	}
	return truncated
}

func (a *analysis) set(name, value string) {
	if a.vars == nil {
		a.vars = map[string]string{}
	}
	a.vars[name] = value
	a.assigned = append(a.assigned, name)
	a.untracked = a.untracked || name == "IFS"
}

func (a *analysis) setParams(params []string) {
	for i := range 10 {
		if i < len(params) {
			a.set(strconv.Itoa(i), params[i])
		} else {
			a.forget(strconv.Itoa(i))
		}
	}
}

func (a *analysis) forget(names ...string) {
	for _, name := range names {
		delete(a.vars, name)
	}
}

func (a *analysis) forgetSince(mark int) {
	a.spend((len(a.assigned) - mark) / 32)
	a.forget(a.assigned[mark:]...)
}

// builtin follows the shell's own commands that change its state or hold code.
func (a *analysis) builtin(c command) bool {
	switch c.name {
	case "cd", "pushd", "popd":
		target := c.operand(0)
		if c.name == "cd" && len(c.operands) == 0 {
			target = a.home
		} else if target == "" || target == "-" {
			target = unknown
		}
		a.chdir(target)
	case "read", "mapfile", "readarray", "getopts", "unset":
		a.forget(c.args...)
		a.forget("REPLY", "OPTARG", "MAPFILE")
	case "shift", "set":
		a.setParams(nil)
	case "export", "declare", "typeset", "local", "readonly", "nameref":
		a.untracked = a.untracked || c.has("-n -l -u -i") || c.name == "nameref" || c.name == "readonly"
		for _, arg := range c.operands {
			if name, value, ok := strings.Cut(arg, "="); ok {
				a.environment(name, value)
				a.set(name, value)
			} else if !known(arg) {
				clear(a.vars)
			}
		}
	case "eval":
		text := strings.Join(c.args, " ")
		if !known(text) {
			a.unseen("eval runs text that is only known when it runs")
		}
		a.script(strings.TrimPrefix(text, "-- "))
	case "trap":
		if len(c.operands) > 1 {
			a.maybe(func() { a.script(c.operands[0]) })
		}
	case "alias":
		for _, arg := range c.operands {
			if _, text, ok := strings.Cut(arg, "="); ok {
				a.child(text + " " + unknown)
			}
		}
	case "source", ".":
		a.scriptFile(c, c.operand(0))
		clear(a.vars)
	default:
		return false
	}
	return true
}

func (a *analysis) chdir(target string) {
	from := a.dirs
	a.dirs = nil
	for _, dir := range from {
		a.mayBeIn([]string{absolute(dir, target)})
	}
	a.spend(len(a.dirs[0]) / 64)
}
