package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/store/session"
	"hermes/internal/store/statedb"
	"hermes/internal/turn"
)

const messagesPerSession = 10

// history is a home with many sessions of mixed Chinese and English. It is made once, and each
// installation borrows its database.
type history struct {
	sessions int
	dir      string
}

func (h *history) figures() []figure {
	with := func(measure func(program, setup) (float64, error)) func(program) (float64, error) {
		return oursOnly(measure, h.lend)
	}
	search := func(query func(int) string, proof func(int) string) func(program, setup) (float64, error) {
		return func(p program, prepare setup) (float64, error) {
			return provenRound(p, prepare, proof, func(i int) turn.ToolCall {
				return turn.ToolCall{Name: "session_search", Arguments: fmt.Sprintf(`{"query":%q}`, query(i))}
			})
		}
	}
	rare, chinese := func(i int) string { return fmt.Sprint("rareword", i) }, func(i int) string { return chineseWords()[i] }
	size := fmt.Sprintf(", %d messages", h.sessions*messagesPerSession)
	return []figure{
		{"search round, rare word" + size, "ms", with(search(rare, rare))},
		{"search round, two Chinese characters" + size, "ms", with(search(chinese, chinese))},
		{"sessions list" + size, "ms", with(listSessions)},
		{"one question" + size, "ms", with(func(p program, prepare setup) (float64, error) { return oneQuestion(p, prepare, false) })},
	}
}

func chineseWords() []string {
	return strings.Fields("备份 磁盘 内存 网络 服务 配置 日志 错误 连接 超时 用户 权限 容器 镜像 证书 域名 端口 进程 重启 升级 数据库 的 了 已经 检查 需要 今天 服务器 没有 问题")
}

func (h *history) lend(in *installation) error {
	if h.dir == "" {
		if err := h.make(); err != nil {
			return err
		}
	}
	return os.Symlink(filepath.Join(h.dir, "state.db"), filepath.Join(in.home, ".hermes", "state.db"))
}

func (h *history) remove() { os.RemoveAll(h.dir) }

func (h *history) make() (err error) {
	if h.dir, err = os.MkdirTemp("", "hermes-bench-history-"); err != nil {
		return err
	}
	stores, err := profile.OpenStores(config.Home{Dir: h.dir}, config.Audit{})
	if err != nil {
		return err
	}
	if err = h.fill(stores.DB); err == nil {
		err = stores.Sessions.IndexAll(context.Background(), nil)
	}
	return errors.Join(err, stores.Close())
}

func (h *history) fill(db *statedb.DB) (err error) {
	random := rand.New(rand.NewPCG(1, 2))
	english, chinese := rand.NewZipf(random, 1.1, 2, 30_000), chineseWords()
	for first := 0; first < h.sessions && err == nil; first += 1000 {
		err = db.Write(func(tx *statedb.Tx) error {
			for s := first; s < first+1000; s++ {
				id, at := fmt.Sprintf("old_%07d", s), time.Now().Add(time.Duration(s-h.sessions)*time.Minute)
				tx.Exec(`INSERT INTO sessions (id, source, started_at, title, message_count) VALUES (?1, 'cli', ?2, ?1, ?3)`, id, at, messagesPerSession)
				for m := range messagesPerSession {
					var text strings.Builder
					for range 10 + random.IntN(30) {
						if s%3 == 0 || random.IntN(5) == 0 {
							fmt.Fprint(&text, " word", english.Uint64(), " ")
						} else {
							text.WriteString(chinese[random.IntN(len(chinese))])
						}
					}
					if every := h.sessions / roundsPerTurn; s%every == 0 && m == 0 {
						fmt.Fprint(&text, " rareword", s/every)
					}
					tx.Exec(`INSERT INTO messages (session_id, role, content, timestamp) VALUES (?, ?, ?, ?)`, id, []string{"user", "assistant"}[m%2], text.String(), at)
				}
			}
			return nil
		})
	}
	return err
}

func listSessions(p program, prepare setup) (float64, error) {
	in, err := install(p, prepare)
	if err != nil {
		return 0, err
	}
	defer in.remove()
	var samples []time.Duration
	for range p.runs {
		command := exec.Command(p.path, "sessions", "list")
		command.Env = []string{"HOME=" + in.home}
		start := time.Now()
		if output, err := command.CombinedOutput(); err != nil {
			return 0, fmt.Errorf("%w: %s", err, output)
		}
		samples = append(samples, time.Since(start))
	}
	return medianMillis(samples), nil
}

// longConversation makes each turn resume a session that holds 400 KB.
func longConversation(in *installation) (err error) {
	stores, err := profile.OpenStores(config.Home{Dir: filepath.Join(in.home, ".hermes")}, config.Audit{})
	if err != nil {
		return err
	}
	text := strings.Repeat("the disk on db1 is filling up, 备份已经完成。\n", 20)
	for i := 0; i*len(text) < 400_000 && err == nil; i++ {
		err = stores.Sessions.BeginTurn(session.Opening{ID: "long", Source: "cli"}, &turn.Message{From: []turn.Speaker{turn.User, turn.Assistant}[i%2], Text: text, Time: time.Now()})
	}
	in.ask = func(int) []string { return []string{"-r", "long", "-z", "hi"} }
	return errors.Join(err, stores.Close())
}
