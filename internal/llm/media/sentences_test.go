package media

import (
	"strings"
	"testing"
)

func TestSentencesAreTheSameHoweverTheTextArrives(t *testing.T) {
	const text = "# Disk\nIt is **91.5%** full. See [the docs](https://x.test/a)!\n```sh\nrm -rf a. b\n```\n1. 先备份。再清理\nMEDIA:/a.png\n"
	const want = "Disk|It is 91.5% full.|See the docs!|1. 先备份。|再清理"
	for _, size := range []int{1, 2, 7, 1000} {
		var s Sentences
		var got []string
		for runes := []rune(text); len(runes) > 0; runes = runes[min(size, len(runes)):] {
			got = append(got, s.Write(string(runes[:min(size, len(runes))]))...)
		}
		if strings.Join(got, "|") != want {
			t.Errorf("in pieces of %d: got %q", size, got)
		}
	}
}
