package session

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"hermes/internal/proptest"
	"hermes/internal/store/statedb"
	"hermes/internal/turn"
)

func found(t testing.TB, s *Store, search Search) (sessions []string) {
	t.Helper()
	search.Oldest = true
	hits, err := s.Search(t.Context(), search, 0, nil)
	check(t, err)
	for _, hit := range hits {
		sessions = append(sessions, hit.Session)
	}
	return sessions
}

func TestQueries(t *testing.T) {
	s := open(t, tempPath(t), "")
	for i, text := range []string{"数据库备份失败", "磁盘满了，备份", "用nginx-1.25代理ＡＰＩ", "Café backups", "backup disk", "サーバーが落ちた"} {
		begin(t, s, fmt.Sprint(i), text)
	}
	check(t, s.Append("5", &turn.Message{From: turn.Tool, Text: `{"output":"a\nerror \u78c1\u76d8"}`, Time: time.Now()}))
	begin(t, s, "long", strings.Repeat("ab字", 1000))
	for query, want := range map[string]string{
		strings.Repeat("ab字", 1e5): "long",
		"备份":                       "0 1", "备": "0 1", "败": "0", "备份 磁盘": "1", "备份，磁盘": "1", "失败 OR 磁盘": "0 1 5", "备份 NOT 失败": "1", "了备": "",
		"NGINX": "2", "用nginx-1.25代": "2", "api": "2", "cafe": "3", "backup": "4", "backup*": "3 4", `"disk backup"`: "", "disk backup": "4",
		"サーバー": "5", "error": "5", `OR "`: "", "backup OR": "4", "text:backup": "", "-- *": "",
	} {
		if got := strings.Join(found(t, s, Search{Query: query}), " "); got != want {
			t.Errorf("%s found %q, want %q", query, got, want)
		}
	}
	check(t, s.Delete("0"))
	if left, _ := s.text(`SELECT count(*) FROM go_words WHERE go_words MATCH '失败'`); left != "0" {
		t.Error("a deleted session stays in the index")
	}
	check(t, s.RebuildIndex())
	if got := found(t, s, Search{Query: "备份"}); len(got) != 1 {
		t.Errorf("after a rebuild, found %v", got)
	}
}

func TestChineseOfAnyLengthFindsEveryMatchAndAnyTextIsAQuery(t *testing.T) {
	s := open(t, tempPath(t), "")
	var texts []string
	for i := range 200 {
		texts = append(texts, rapid.StringOfN(rapid.RuneFrom([]rune("备份磁盘a ，")), 1, 12, -1).Example(i))
		begin(t, s, fmt.Sprint(i), texts[i])
	}
	proptest.Check(t, func(r *rapid.T) {
		query := rapid.StringOfN(rapid.RuneFrom([]rune("备份磁盘")), 1, 4, -1).Draw(r, "query")
		var want []string
		for i, text := range texts {
			if strings.Contains(text, query) {
				want = append(want, fmt.Sprint(i))
			}
		}
		if got := found(t, s, Search{Query: query}); !slices.Equal(got, want) {
			r.Fatalf("found %v, want %v", got, want)
		}
		junk := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{" OR ", " NOT ", `"`, "*", "(", "NEAR(", "^", ":", "a", "份"}))
		found(t, s, Search{Query: strings.Join(rapid.SliceOf(junk).Draw(r, "junk"), "")})
	})
}

func TestAScopeHidesOtherPeoplesSessions(t *testing.T) {
	s := open(t, tempPath(t), "")
	for _, opening := range []Opening{{ID: "mine", Source: "chat", UserID: "7"}, {ID: "theirs", Source: "chat", UserID: "8"}, {ID: "namesake", Source: "cli", UserID: "7"}, {ID: "nobody's", Source: "chat"}} {
		check(t, s.BeginTurn(opening, &turn.Message{From: turn.User, Text: "needle", Time: time.Now()}))
	}
	for user, want := range map[string]int{"7": 1, "": 0} {
		scope := Scope{Limited: true, Source: "chat", UserID: user}
		listed, _ := s.List(scope, "", 0)
		if got := found(t, s, Search{Scope: scope, Query: "needle"}); len(got) != want || len(listed) != want {
			t.Errorf("user %q found %v and listed %v", user, got, listed)
		}
		if _, _, err := s.Around(scope, "mine", 2, 5); !errors.Is(err, ErrNotFound) {
			t.Errorf("user %q read another's message: %v", user, err)
		}
	}
}

func TestADamagedWordIndexNamesOneRemedyThatWorks(t *testing.T) {
	s := open(t, tempPath(t), "")
	begin(t, s, "0", "备份")
	found(t, s, Search{Query: "备份"})
	check(t, s.exec(`UPDATE go_words_data SET block = x'ffffffffffff0102' WHERE id > 10`))
	begin(t, s, "1", "备份")
	_, err := s.Search(t.Context(), Search{Query: "备份"}, 0, nil)
	if said := fmt.Sprint(err); !strings.Contains(said, "sessions repair") || strings.Contains(said, "backup") {
		t.Errorf("got %v", err)
	}
	check(t, s.RebuildIndex())
	if got := found(t, s, Search{Query: "备份"}); len(got) != 2 {
		t.Errorf("after a rebuild, found %v", got)
	}
}

func TestAVeryLongTextIsAQuery(t *testing.T) {
	s := open(t, tempPath(t), "")
	begin(t, s, "0", "备份 a b")
	for _, piece := range []string{"备份", "a-", "x ", `"`} {
		if got := found(t, s, Search{Query: strings.Repeat(piece, 1<<17/len(piece))}); got != nil {
			t.Errorf("%s found %v", piece, got)
		}
	}
}

func FuzzAnyTextIsAQuery(f *testing.F) {
	for _, seed := range []string{`备份 OR "disk full" NOT a*`, `(a AND`, `"`, `NEAR(a b) col:x -y ^z`} {
		f.Add(seed)
	}
	db, err := statedb.Open(filepath.Join(f.TempDir(), "state.db"))
	check(f, err)
	defer db.Close()
	s, err := Open(db)
	check(f, err)
	begin(f, s, "one", "备份 the disk full a b")
	f.Fuzz(func(t *testing.T, query string) { found(t, s, Search{Query: query}) })
}
