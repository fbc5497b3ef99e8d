// Package markdown parses the Markdown that models write, in linear time.
package markdown

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	gfm "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
	"golang.org/x/text/width"
)

// The parser is quadratic in how deep blocks nest, and in the marks of one paragraph. Past these
// bounds, which no real text comes near, marks stay text.
const (
	maxDepth     = 24
	inlineBudget = 1 << 27 // bytes that may be scanned in search of closing marks
)

// Parse reads GFM without raw HTML and link definitions, which a reader should see as written,
// and without underlined headings: a model's --- is a rule.
func Parse(source []byte) ast.Node {
	budget := inlineBudget
	return parser.New(
		parser.WithDefaultParsers(false),
		parser.WithBlockParsers(
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized[parser.BlockParser](shallow{parser.NewListParser()}, 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized[parser.BlockParser](shallow{parser.NewBlockquoteParser()}, 800),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithInlineParsers(
			util.Prioritized[parser.InlineParser](metered{parser.NewCodeSpanParser(), &budget}, 100),
			util.Prioritized[parser.InlineParser](metered{parser.NewLinkParser(), &budget}, 200),
			util.Prioritized[parser.InlineParser](metered{parser.NewAutoLinkParser(), &budget}, 300),
			util.Prioritized[parser.InlineParser](metered{address{}, &budget}, 400),
			util.Prioritized[parser.InlineParser](metered{emphasis{}, &budget}, 500),
		),
		parser.WithParagraphTransformers(util.Prioritized[parser.ParagraphTransformer](raggedTables{}, 100)),
		parser.WithExtensions(extension.NewTableParser()),
	).Parse(source)
}

type shallow struct{ parser.BlockParser }

func (s shallow) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for node := parent; node != nil; node = node.Parent() {
		depth++
	}
	if depth > maxDepth {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, reader, pc)
}

type metered struct {
	parser.InlineParser
	budget *int
}

func (m metered) Parse(parent ast.Node, reader text.Reader, pc parser.Context) ast.Node {
	lines := parent.(ast.BlockNode).Source()
	if *m.budget -= lines[len(lines)-1].Stop - lines[0].Start; *m.budget < 0 {
		return nil
	}
	return m.InlineParser.Parse(parent, reader, pc)
}

func (m metered) CloseBlock(parent ast.Node, reader text.Reader, pc parser.Context) {
	if closer, ok := m.InlineParser.(parser.CloseBlocker); ok {
		closer.CloseBlock(parent, reader, pc)
	}
}

// address keeps the marks within a bare web address from being read as emphasis.
type address struct{}

func (address) Trigger() []byte { return []byte{':'} }

func (address) Parse(_ ast.Node, reader text.Reader, _ parser.Context) ast.Node {
	line, segment := reader.PeekLine()
	if !bytes.HasPrefix(line, []byte("://")) {
		return nil
	}
	n := AddressLength(util.BytesToReadOnlyString(line))
	reader.Advance(n)
	return ast.NewText(text.NewSingleLineValueFromSegment(segment.WithStop(segment.Start+n), reader.Decoder())) // the text after it joins this node
}

// AddressLength says how much of text belongs to the web address that it starts in.
func AddressLength(text string) int {
	if end := strings.IndexFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("\"<>[]|`\\*", r) }); end >= 0 {
		text = text[:end]
	}
	trailing := ".,:;!?'_~"
	if !strings.Contains(text, "(") {
		trailing += ")"
	}
	return len(strings.TrimRight(text, trailing))
}

// emphasis differs from GFM in two ways. Next to CJK text, which has no spaces, punctuation does
// not stop a mark. And one tilde is a home directory or a range, never a strike.
type emphasis struct{}

func (emphasis) Trigger() []byte { return []byte("*_~") }

func (emphasis) Parse(_ ast.Node, reader text.Reader, pc parser.Context) ast.Node {
	line, segment := reader.PeekLine()
	char := mark(line[0])
	n := len(line) - len(bytes.TrimLeft(line, string(line[:1])))
	before, after := reader.PrecedingCharacter(), ' '
	if n < len(line) {
		after = util.ToRune(line, n)
	}
	opens, closes := parser.IsLeftFlankingDelimiterRun(before, after), parser.IsRightFlankingDelimiterRun(before, after)
	switch {
	case char == '~' && n != 2:
		opens, closes = false, false
	case char == '_':
		opens, closes = opens && (!closes || util.IsPunctRune(before)), closes && (!opens || util.IsPunctRune(after))
	case IsWide(before) || IsWide(after):
		opens, closes = !unicode.IsSpace(after), !unicode.IsSpace(before)
	}
	value := text.NewSingleLineValueFromSegment(segment.WithStop(segment.Start+n), reader.Decoder())
	reader.Advance(n)
	if !opens && !closes {
		return ast.NewText(value)
	}
	delimiter := parser.NewDelimiter(opens, closes, n, byte(char), char)
	delimiter.Value = value
	pc.PushDelimiter(delimiter)
	return delimiter
}

type mark byte

func (m mark) IsDelimiter(c byte) bool                           { return c == byte(m) }
func (mark) CanOpenCloser(opener, closer *parser.Delimiter) bool { return opener.Char == closer.Char }

func (m mark) OnMatch(length int) ast.Node {
	switch {
	case m == '~':
		return gfm.NewStrikethrough()
	case length == 2:
		return ast.NewStrong()
	}
	return ast.NewEmphasis()
}

// raggedTables keeps as text a table that GFM would cut cells off, or fill with more cells than it has bytes.
type raggedTables struct{}

func (raggedTables) Transform(node *ast.Paragraph, reader text.Reader, _ parser.Context) {
	lines, source := node.Source(), reader.Source()
	cells := func(line text.Segment) int {
		row := bytes.TrimSuffix(bytes.TrimPrefix(bytes.TrimSpace(line.Bytes(source)), []byte("|")), []byte("|"))
		return 1 + bytes.Count(row, []byte("|")) - bytes.Count(row, []byte(`\|`))
	}
	fewest, most := 0, 0 // columns of the lines so far that could be the rule under a header
	ragged := slices.ContainsFunc(lines, func(line text.Segment) bool {
		if row := line.Bytes(source); bytes.Contains(row, []byte("-")) && len(bytes.Trim(row, "|-: \t\r\n")) == 0 {
			fewest, most = min(cmp.Or(fewest, cells(line)), cells(line)), max(most, cells(line))
		}
		return fewest > 0 && cells(line) > fewest
	})
	if ragged || most > 0 && most*len(lines) > lines[len(lines)-1].Stop-lines[0].Start {
		kept := ast.NewParagraph()
		kept.SetSource(lines)
		node.Parent().ReplaceChild(node, kept)
	}
}

// IsWide reports whether r takes two columns, as CJK characters do.
func IsWide(r rune) bool {
	kind := width.LookupRune(r).Kind()
	return kind == width.EastAsianWide || kind == width.EastAsianFullwidth
}
