package filetool

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const (
	maxCandidates   = 5
	maxExcerptLines = 30
	maxExcerptWidth = 300
)

// excerpts shows the places at starts, each as long as like, with a line either side.
func (d *document) excerpts(starts []int, like string) string {
	var out []string
	height := min(strings.Count(strings.TrimSuffix(like, "\n"), "\n")+1, maxExcerptLines)
	for _, start := range starts[:min(len(starts), maxCandidates)] {
		start = strings.LastIndexByte(d.text[:start], '\n') + 1
		number := strings.Count(d.text[:start], "\n") + 1
		last := number + height
		if start > 0 {
			start, number = strings.LastIndexByte(d.text[:start-1], '\n')+1, number-1
		}
		for line := range strings.Lines(d.text[start:]) {
			out = append(out, fmt.Sprintf("%d|%s", number, display(line, maxExcerptWidth)))
			if number++; number > last {
				break
			}
		}
		out = append(out, "--")
	}
	if len(starts) > maxCandidates {
		return strings.Join(out, "\n") + "\nand more"
	}
	return strings.Join(out[:len(out)-1], "\n")
}

// nearMisses shows the places most like wanted, judged by the words that each line shares
// with it, so that spacing, case, quotes and escapes make no difference.
func (d *document) nearMisses(wanted string) string {
	const maxComparedLines = 12
	var wantedWords [][]string
	for line := range strings.Lines(wanted) {
		if len(wantedWords) < maxComparedLines {
			wantedWords = append(wantedWords, words(line))
		}
	}
	type candidate struct {
		start int
		score float64
	}
	var candidates []candidate // one for each line
	start := 0
	for line := range strings.Lines(d.text) {
		if start > maxScan {
			break
		}
		candidates = append(candidates, candidate{start: start})
		start += len(line)
		lineWords := words(line)
		for above, want := range wantedWords[:min(len(wantedWords), len(candidates))] {
			candidates[len(candidates)-1-above].score += likeness(want, lineWords)
		}
	}
	perfect := 0.0
	for _, want := range wantedWords {
		perfect += likeness(want, want)
	}
	candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return c.score == 0 || c.score < 0.4*perfect })
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
	var starts []int
	for _, c := range candidates[:min(len(candidates), 3)] {
		if c.score >= 0.8*candidates[0].score {
			starts = append(starts, c.start)
		}
	}
	if starts == nil {
		return "Nothing there is like it; read the file again."
	}
	return "Copy the text exactly, with its spacing and quotes. The closest:\n" + d.excerpts(starts, wanted)
}

// words splits the start of a line into sorted, lower-case words. A Han character is a word.
func words(line string) (found []string) {
	line = strings.ToLower(line[:min(len(line), 1000)])
	for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if strings.ContainsFunc(word, func(r rune) bool { return unicode.Is(unicode.Han, r) }) {
			found = append(found, strings.Split(word, "")...)
		} else {
			found = append(found, word)
		}
	}
	slices.Sort(found)
	return found
}

// likeness is the share of want that line has, less a little for what else it has.
func likeness(want, line []string) float64 {
	shared := 0.0
	for _, word := range want {
		if _, found := slices.BinarySearch(line, word); found {
			shared++
		}
	}
	if shared == 0 {
		return 0
	}
	return 0.8*shared/float64(len(want)) + 0.2*shared/float64(max(len(want), len(line)))
}
