package risk

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// wrap puts a line inside something else that runs it.
func wrap(random *rand.Rand, text string) string {
	around := []string{"(\n%s\n)", "{\n%s\n} 2>&1", "true && {\n%s\n}", "if true; then\n%s\nfi", "x=$(\n%s\n)", "cat <(\n%s\n)",
		"outer() {\n%s\n}", "while true; do\n%s\ndone", "case a in *)\n%s\n;; esac", "echo \"${y:-$(\n%s\n)}\""}
	asText := []string{"sh -c %s", "bash -euo pipefail -c %s", "eval %s", "trap %s EXIT", "su - app -c %s", "ssh -p 22 h %s", "ssh h -t %s",
		"watch -n1 %s", "flock /tmp/l -c %s", "tmux new -d %s", "sh <<< %s", "printf '%%s' %s | at now"}
	prefixes := []string{"sudo -u app", "doas", "env -i A=1", "nice -n 5", "timeout -k 1 5", "nohup", "setsid", "command", "exec", "busybox", "chroot /mnt",
		"nsenter -t 1 -m", "systemd-run --unit u", "runuser -u app --", "xargs -n1", "docker exec -u 0 c", "docker compose -f f exec -T c",
		"podman run --rm -e A=1 img", "kubectl -n a exec p -c c --", "pct exec 1 --", "ip netns exec n", "screen -dmS s", "uv run"}
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	switch random.IntN(3) {
	case 0:
		return fmt.Sprintf(pick(around), text)
	case 1:
		return fmt.Sprintf(pick(asText), quoted(text))
	}
	return pick(prefixes) + " " + pick(prefixes) + " sh -c " + quoted(text)
}

// requote spells the plain arguments of each command in another way.
func requote(random *rand.Rand, text string) string {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return text
	}
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		for _, word := range call.Args {
			if plain := word.Lit(); plain != "" && !strings.ContainsAny(plain, `\~*?[{:`) && plain[0] < 0x80 {
				spellings := []string{"'" + plain + "'", `"` + plain + `"`, `\` + plain, plain[:1] + `""` + plain[1:], fmt.Sprintf(`$'\x%02x'%s`, plain[0], plain[1:])}
				word.Parts = []syntax.WordPart{&syntax.Lit{Value: spellings[random.IntN(len(spellings))], ValuePos: word.Pos(), ValueEnd: word.End()}}
			}
		}
	}
	var out strings.Builder
	syntax.NewPrinter().Print(&out, file)
	return out.String()
}

func TestWrappingOrRequotingNeverLowersAVerdict(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 9))
	for _, c := range corpus(t) {
		for round := 0; c.level > Safe && round < 8; round++ {
			text := c.text
			for range 1 + random.IntN(3) {
				if random.IntN(3) == 0 {
					text = requote(random, text)
				} else {
					text = wrap(random, text)
				}
			}
			if got := judge(text); got.Level() < c.level {
				t.Errorf("%q fell to %v as %q", c.text, got, text)
			}
		}
	}
}

func TestAPlainWrapperAddsNoQuestion(t *testing.T) {
	for _, c := range corpus(t) {
		for _, prefix := range []string{"sudo sh -c ", "ssh h ", "docker exec c bash -c "} {
			if got := judge(prefix + quoted(c.text)); c.level == Safe && len(got) > 0 {
				t.Errorf("%s%q: %v", prefix, c.text, got)
			}
		}
	}
}

// strained are inputs made to cost time or memory, each of about the given size.
func strained(size int) map[string]string {
	repeat := func(before, unit, after string) string { return before + strings.Repeat(unit, size/len(unit)) + after }
	return map[string]string{
		"statements": repeat("", "a;", ""), "words": repeat("x ", "a ", ""), "options": repeat("git ", "-a x ", ""), "cluster": repeat("git -", "a", ""),
		"clusters": repeat("git ", "-adfghijklnpqrstuvwxyz ", ""), "pipes": repeat("", "a|", "a"), "ands": repeat("", "a&&", "a"),
		"subshells": repeat("", "( ", ""), "substitutions": repeat("", "$(", ""), "arithmetic": repeat("$((", "1+", "1))"), "tests": repeat("[[ ", "! ", "a ]]"),
		"wrappers": repeat("", "sudo ", "a"), "evals": repeat("", "eval ", "a"), "braces": repeat("echo ", "{a,b}", ""), "ranges": repeat("echo ", "{1..999999} ", ""),
		"doubling": repeat("a=aaaa;", "a=$a$a;", ""), "path": repeat("cat ", "a/", ""), "glob": repeat("cat /", "*a", ""), "folders": repeat("", "cd a;", "rm x"),
		"loops": strings.Repeat("for i in 1 2 3 4 5 6 7 8; do ", 20) + "ls" + strings.Repeat("; done", 20), "lines": repeat("", ")\n", ""),
		"sql": repeat("psql -c '", "$a", "'"), "sed": repeat("sed '", "b;", "'"), "awk": repeat("awk '", `>"a"`, "'"), "copies": repeat("cp ", "-t a b ", ""),
		"values": repeat("x ", "--a=b ", ""), "outputs": repeat("curl ", "-o a -P b ", ""), "tar": repeat("tar -c ", "-C a b ", ""),
		"heredocs": repeat("cat ", "<<a ", ""), "parts": repeat("echo ", `""`, ""), "finds": repeat("find ", "a ", "-exec rm {} +"),
	}
}

func TestLimitsHideNothing(t *testing.T) {
	for _, size := range []int{maxText - 100, 1 << 20} {
		for name, text := range strained(size) {
			if got := judge(text + "\nmkfs x"); got.Level() != Hardline {
				t.Errorf("%s of %d bytes: %v", name, size, got)
			}
		}
	}
	long := "cat > notes.txt <<'E'\n" + strings.Repeat("a line of text\n", 15_000) + "E\n" + strings.Repeat("grep -n x /var/log/syslog | tail\n", 200)
	if got := judge(long); len(got) > 0 {
		t.Errorf("a long but plain script: %v", got)
	}
}

func FuzzCommand(f *testing.F) {
	for _, c := range corpus(f) {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		new(Policy).Command(text, windowsPlace()) // must end, and not panic
		verdict := judge(text)
		for i, finding := range verdict {
			repeated := slices.ContainsFunc(verdict[:i], func(f Finding) bool {
				return f.Level == finding.Level && f.Rule == finding.Rule && f.Reason == finding.Reason
			})
			if repeated || finding.Level == Safe || finding.Rule == "" || finding.Reason == "" || i > 0 && finding.Level > verdict[i-1].Level {
				t.Fatalf("malformed verdict %v", verdict)
			}
		}
	})
}

func BenchmarkCorpus(b *testing.B) {
	all := corpus(b)
	for i := 0; b.Loop(); i++ {
		judge(all[i%len(all)].text)
	}
}

func BenchmarkStrained(b *testing.B) {
	for _, size := range []int{4 << 10, 16 << 10, 48 << 10, maxText - 100, 1 << 20} {
		for name, text := range strained(size) {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				for b.Loop() {
					judge(text)
				}
			})
		}
	}
}
