package tool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"hermes/internal/guard/own"
	"hermes/internal/host/local"
	"hermes/internal/host/shell"
	"hermes/internal/store/audit"
	"hermes/internal/store/statedb"
	"hermes/internal/turn"
)

type testArgs struct {
	Name  string   `json:"name"`
	Count int      `json:"count,omitempty"`
	List  []string `json:"list,omitempty"`
}

func fake(name string, kind EffectKind, run func(testArgs) any) Tool {
	return New("test", name, "", func(_ context.Context, _ *Env, args testArgs) (Call, error) {
		return Call{Effects: []Effect{{Kind: kind}}, Run: func(context.Context) (any, error) { return run(args), nil }}, nil
	})
}

type allowAll struct{}

func (allowAll) Decide(context.Context, *Env, []Effect) Ruling { return Ruling{Verdict: audit.Allowed} }
func (allowAll) Guards(*Env, string) bool                      { return false }

func pass(t *testing.T, tools Set, commit func(Outcome) error, calls ...string) error {
	var list []turn.ToolCall
	for _, call := range calls {
		name, arguments, _ := strings.Cut(call, " ")
		list = append(list, turn.ToolCall{Name: name, Arguments: arguments})
	}
	db, err := statedb.Open(filepath.Join(t.TempDir(), "state.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	record, err := audit.Open(db, 0)
	if err != nil {
		t.Fatal(err)
	}
	gate := &Gate{Approver: allowAll{}, Own: func() own.Files { return own.Files{} }, Audit: record, MaxResultBytes: 1000, Log: slog.New(slog.DiscardHandler)}
	return gate.Run(t.Context(), &Env{Shell: shell.New(local.New(nil), "/", nil)}, tools, list, func(turn.Event) {}, commit)
}

func TestReadsRunSideBySideAndChangesWaitForCommits(t *testing.T) {
	var bothStarted sync.WaitGroup
	bothStarted.Add(2)
	var committed []string
	tools := Set{
		fake("read", Read, func(args testArgs) any {
			bothStarted.Done()
			bothStarted.Wait()
			return args.Name
		}),
		fake("change", Change, func(testArgs) any { return len(committed) }),
	}
	err := pass(t, tools, func(o Outcome) error {
		committed = append(committed, o.Result)
		return nil
	}, `read {"name":"a"}`, `read {"name":"b"}`, `change {"name":"c"}`, `change {"name":"d"}`)
	if got := fmt.Sprint(committed); err != nil || got != `["a" "b" 2 3]` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestNothingMoreRunsOnceACommitFails(t *testing.T) {
	runs, full := 0, errors.New("disk full")
	tools := Set{fake("change", Change, func(testArgs) any { runs++; return nil })}
	if err := pass(t, tools, func(Outcome) error { return full }, `change {"name":"a"}`, `change {"name":"b"}`); !errors.Is(err, full) || runs != 1 {
		t.Errorf("%d runs, %v", runs, err)
	}
}

func TestArgumentsAndResults(t *testing.T) {
	tools := Set{
		fake("echo", Read, func(args testArgs) any { return args }),
		fake("flood", Read, func(testArgs) any { return "first" + strings.Repeat("备", 1e4) + "last" }),
		fake("crash", Read, func(testArgs) any { panic("oops") }),
	}
	for call, want := range map[string]string{
		`echo {"name":"<a>","count":"3","list":"[\"x\"]"}`:         `{"name":"<a>","count":3,"list":["x"]}`,
		`echo {"name":"7","count":null,"other":null}`:              `{"name":"7"}`,
		`tool_call {"name":"echo","arguments":"{\"name\":\"a\"}"}`: `{"name":"a"}`,
		`echo {"name":"a","host":"db1"}`:                           `unknown argument \"host\"`,
		`echo {"name":"a","count":"many"}`:                         `\"count\" takes int`,
		`echo `:                                                    `\"name\" is required`,
		`echo {"name":"a`:                                          `nothing ran`,
		`tool_call {"name":"echo`:                                  `nothing ran`,
		`flood {"name":"a"}`:                                       `备last\""}`,
		`crash {"name":"a"}`:                                       `oops`,
	} {
		var got string
		if err := pass(t, tools, func(o Outcome) error { got = o.Result; return nil }, call); err != nil || !strings.Contains(got, want) || len(got) > 1000 {
			t.Errorf("%s gave %s, want %s (%v)", call, got, want, err)
		}
	}
}
