package dashboard

import (
	"fmt"
	"html"
	"net/url"
	"strconv"
	"strings"

	"github.com/a-h/templ"
	"github.com/yuin/goldmark/v2/ast"
	gfm "github.com/yuin/goldmark/v2/extension/ast"

	"hermes/internal/text/markdown"
)

// prose renders Markdown that nobody vouches for. It is the one place that writes HTML by hand: every tag is a
// constant below, and all else is escaped. A picture becomes a link, so that nothing loads unasked.
func prose(text string) templ.Component {
	p := proseWriter{source: []byte(strings.ToValidUTF8(text, "\uFFFD"))}
	p.children(markdown.Parse(p.source))
	return templ.Raw(p.String())
}

// maxNesting bounds emphasis within emphasis, which the parser does not.
const maxNesting = 64

type proseWriter struct {
	strings.Builder
	source []byte
	depth  int
	inLink bool
}

func (p *proseWriter) text(text string) { p.WriteString(html.EscapeString(text)) }

func (p *proseWriter) children(parent ast.Node) {
	var run strings.Builder // the parser cuts text in places, such as in an address
	for node := range parent.Children() {
		text, isText := node.(*ast.Text)
		if isText {
			if run.WriteString(text.Value.Value(p.source)); !text.SoftLineBreak() && !text.HardLineBreak() {
				continue
			}
		}
		p.sentence(run.String())
		if run.Reset(); isText {
			p.WriteString("<br>")
		} else {
			p.node(node)
		}
	}
	p.sentence(run.String())
}

func (p *proseWriter) element(tag, attributes string, node ast.Node) {
	if p.depth++; p.depth > maxNesting {
		p.children(node)
	} else {
		p.WriteString("<" + tag + attributes + ">")
		p.children(node)
		p.WriteString("</" + tag + ">")
	}
	p.depth--
}

func (p *proseWriter) node(node ast.Node) {
	switch node := node.(type) {
	case *ast.CodeSpan:
		p.WriteString("<code>" + html.EscapeString(node.Value.Value(p.source)) + "</code>")
	case *ast.CodeBlock:
		p.WriteString(`<pre tabindex="0"><code>` + html.EscapeString(node.Value.Str(p.source)) + "</code></pre>")
	case *ast.ThematicBreak:
		p.WriteString("<hr>")
	case *ast.AutoLink:
		p.sentence(node.Label.Str(p.source))
	case *ast.Link:
		p.labelled(node.Destination.Value(p.source), node)
	case *ast.Image:
		p.labelled(node.Destination.Value(p.source), node)
	case *ast.Paragraph:
		p.element("p", "", node)
	case *ast.Heading:
		p.element("h"+strconv.Itoa(min(node.Level+2, 6)), "", node) // below the page's own
	case *ast.Blockquote:
		p.element("blockquote", "", node)
	case *ast.List:
		if node.IsOrdered() {
			p.element("ol", fmt.Sprintf(` start="%d"`, node.Start), node)
		} else {
			p.element("ul", "", node)
		}
	case *ast.ListItem:
		p.element("li", "", node)
	case *ast.Strong:
		p.element("strong", "", node)
	case *ast.Emphasis:
		p.element("em", "", node)
	case *gfm.Strikethrough:
		p.element("del", "", node)
	case *gfm.Table:
		p.element("table", "", node)
	case *gfm.TableHeader:
		p.element("thead", "", node)
	case *gfm.TableRow:
		p.element("tr", "", node)
	case *gfm.TableCell:
		p.element("td", map[bool]string{true: ` class="num"`}[node.Alignment == gfm.AlignRight], node)
	default:
		p.children(node)
	}
}

// sentence makes links of the bare web addresses in text.
func (p *proseWriter) sentence(text string) {
	for !p.inLink {
		at := strings.Index(text, "http")
		if at < 0 {
			break
		}
		p.text(text[:at])
		address := "http"
		if text = text[at:]; strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://") {
			address = text[:markdown.AddressLength(text)]
		}
		p.link(address, func() { p.text(address) })
		text = text[len(address):]
	}
	p.text(text)
}

func (p *proseWriter) labelled(destination string, node ast.Node) {
	if node.FirstChild() == nil {
		p.link(destination, func() { p.text(destination) })
	} else if !p.link(destination, func() { p.children(node) }) && destination != "" {
		p.text(" (" + destination + ")")
	}
}

// link reports whether the label became one, as it does only for the web and for mail.
func (p *proseWriter) link(destination string, label func()) bool {
	address, err := url.Parse(destination)
	if err != nil || p.inLink || address.Scheme != "mailto" && (address.Scheme != "http" && address.Scheme != "https" || address.Host == "") {
		label()
		return false
	}
	fmt.Fprintf(p, `<a href="%[1]s" title="%[1]s" target="_blank" rel="noopener noreferrer">`, html.EscapeString(address.String()))
	p.inLink = true
	label()
	p.inLink = false
	p.WriteString("</a>")
	return true
}
