package services

import (
	"context"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"

	"foundry/internal/parse"
)

// compose-go copies a service into each that extends it, and makes an entry for
// each port of a range, with no limit and no way to stop it. So both are counted
// against the budget before it gets a file. Where a key stands twice, both count.

// serviceID is a service of one file.
type serviceID struct{ file, name string }

// definition is what a file says of a service.
type definition struct {
	size parse.Size
	// It extends one of baseNames, in its own file or in one of baseFiles.
	baseFiles, baseNames []string
}

var portRange = regexp.MustCompile(`(\d+)-(\d+)`)

// measure spends what the services of a file add to the project, beyond their own text.
func (p *project) measure(ctx context.Context, file string, documents []*yaml.Node) error {
	for _, document := range documents {
		top := document.Content[0]
		for _, section := range append(valuesOf(top, "services"), valuesOf(top, "jobs")...) {
			for _, pair := range pairsOf(section) {
				if err := p.define(ctx, serviceID{file, pair.key}, pair.value); err != nil {
					return err
				}
			}
		}
	}
	return p.spendCopies(ctx)
}

func (p *project) define(ctx context.Context, id serviceID, service *yaml.Node) error {
	d := p.defined[id]
	for _, pair := range pairsOf(service) {
		d.size.Add(parse.Size{Values: 1, Bytes: len(pair.key)})
		p.addSize(ctx, pair.value, pair.key == "ports", &d.size)
		if pair.key != "extends" {
			continue
		}
		for _, name := range append(valuesOf(pair.value, "service"), pair.value) {
			d.baseNames = append(d.baseNames, p.expand(ctx, name.Value))
		}
		for _, file := range valuesOf(pair.value, "file") {
			// One that lies outside is refused when compose-go asks for it.
			if name, err := p.baseFile(p.expand(ctx, file.Value)); err == nil {
				d.baseFiles = append(d.baseFiles, name)
			}
		}
	}
	p.defined[id] = d
	return p.budget.Err()
}

// addSize adds a value, as compose-go will expand it, to size.
func (p *project) addSize(ctx context.Context, node *yaml.Node, isPorts bool, size *parse.Size) {
	node = parse.Follow(node)
	text := p.expand(ctx, node.Value)
	// A name by itself, as under environment, stands for the variable's value.
	added := parse.Size{Bytes: len(p.variables[text].value)}
	if isPorts {
		added.Values = portsIn(text)
	}
	size.Add(added)
	size.Add(parse.Size{Values: 1, Bytes: len(text)})
	if p.budget.Spend(added) != nil {
		return
	}
	for _, inner := range node.Content {
		p.addSize(ctx, inner, isPorts, size)
	}
}

// expand returns text unchanged on an error, which compose-go or the budget reports later.
func (p *project) expand(ctx context.Context, text string) string {
	if expanded, err := parse.Interpolate(ctx, text, p.variables.lookup, &p.budget); err == nil {
		return expanded
	}
	return text
}

// portsIn returns the length of the longest range in text.
func portsIn(text string) (count int) {
	for _, ends := range portRange.FindAllStringSubmatch(text, -1) {
		first, firstErr := strconv.ParseUint(ends[1], 10, 16)
		last, lastErr := strconv.ParseUint(ends[2], 10, 16)
		if firstErr == nil && lastErr == nil {
			count = max(count, int(last)-int(first))
		}
	}
	return count
}

// spendCopies counts a service against the budget once for each service that extends it.
func (p *project) spendCopies(ctx context.Context) error {
	for id := range p.defined {
		seen := map[serviceID]bool{id: true}
		for queue := []serviceID{id}; len(queue) > 0; queue = queue[1:] {
			d := p.defined[queue[0]]
			for _, file := range append([]string{queue[0].file}, d.baseFiles...) {
				for _, name := range d.baseNames {
					base := serviceID{file, name}
					if found, known := p.defined[base]; known && !seen[base] {
						seen[base], queue = true, append(queue, base)
						if err := p.spendCopy(id, base, found.size); err != nil {
							return err
						}
					}
				}
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
			}
		}
	}
	return nil
}

func (p *project) spendCopy(into, from serviceID, size parse.Size) error {
	if p.copied[[2]serviceID{into, from}] {
		return nil
	}
	p.copied[[2]serviceID{into, from}] = true
	return p.budget.Spend(size)
}

type pair struct {
	key   string
	value *yaml.Node
}

// pairsOf lists a mapping's own pairs, and then all that `<<` merges in.
func pairsOf(node *yaml.Node) (pairs []pair) {
	var merged []pair
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		key, value := parse.Follow(node.Content[i]), parse.Follow(node.Content[i+1])
		if key.Value != "<<" {
			pairs = append(pairs, pair{key.Value, value})
			continue
		}
		merged = append(merged, pairsOf(value)...)
		for j := 0; value.Kind == yaml.SequenceNode && j < len(value.Content); j++ {
			merged = append(merged, pairsOf(parse.Follow(value.Content[j]))...)
		}
	}
	return append(pairs, merged...)
}

func valuesOf(node *yaml.Node, key string) (values []*yaml.Node) {
	for _, pair := range pairsOf(node) {
		if pair.key == key {
			values = append(values, pair.value)
		}
	}
	return values
}
