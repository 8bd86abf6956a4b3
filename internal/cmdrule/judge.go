package cmdrule

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// Judgement is the judgement of a command and of all that it would run.
type Judgement struct {
	// Decision is the strictest of the parts'. It is Allow only if all of them are allowed.
	Decision Decision `json:"decision"`
	Reason   string   `json:"reason,omitempty"`
	Rule     *Rule    `json:"rule,omitempty"`
	// Trusted says that each part is allowed by a rule, or known to only read.
	Trusted bool   `json:"trusted"`
	Parts   []Part `json:"commands"`
}

// Part is one simple command.
type Part struct {
	Command string `json:"command"`
	// Program is its name without the folder, or "" if only the shell will know.
	Program  string   `json:"-"`
	Decision Decision `json:"decision,omitempty"`
	Rule     *Rule    `json:"rule,omitempty"`
	// Unjudged says why there is no telling what it runs.
	Unjudged string `json:"unjudged,omitempty"`
	ReadOnly bool   `json:"read_only"`
}

// Policy is all that judges a command.
type Policy struct {
	Rules []Rule
	// Unjudged is the decision on a part that can't be judged. The zero value means Prompt.
	Unjudged Decision
}

// Judge applies the policy to a command.
func (p Policy) Judge(args []string) Judgement {
	words := make([]word, len(args))
	for i, arg := range args {
		words[i] = word{text: arg, known: true}
	}
	var found finder
	found.command(words, 0)
	rules, unjudged := p.Rules, p.leastForUnjudged()
	judgement := Judgement{Decision: Allow, Trusted: true}
	for _, c := range found.calls {
		part := c.judge(rules)
		if part.Unjudged != "" && part.Decision.strictness() < unjudged.strictness() {
			part.Decision, part.Rule = unjudged, nil
		}
		judgement.Parts = append(judgement.Parts, part)
		if part.Decision == "" && c.transparent {
			continue
		}
		judgement.Trusted = judgement.Trusted && (part.Decision == Allow || part.Decision == "" && part.ReadOnly)
		if part.Decision.strictness() > judgement.Decision.strictness() {
			judgement.Decision, judgement.Rule, judgement.Reason = part.Decision, part.Rule, part.reason()
		}
	}
	at := slices.IndexFunc(rules, func(r Rule) bool { return r.Approved && slices.Equal(r.Prefix, args) })
	if at >= 0 && judgement.Decision != Forbid {
		judgement.Decision, judgement.Rule, judgement.Trusted = Allow, &rules[at], true
		judgement.Reason = "exactly this command was approved for always"
	}
	return judgement
}

// leastForUnjudged is the mildest decision that a part which can't be judged may get.
func (p Policy) leastForUnjudged() Decision {
	switch {
	case p.Unjudged == Forbid:
		return Forbid
	case !slices.ContainsFunc(p.Rules, func(r Rule) bool { return r.Decision != Allow }):
		return Allow
	case p.Unjudged == Allow:
		// It runs as one that no rule matches: a rule that allows can't vouch for it.
		return ""
	}
	return Prompt
}

func (c call) judge(rules []Rule) Part {
	part := Part{Command: c.String(), Unjudged: c.unjudged, ReadOnly: c.unjudged == "" && onlyReads(c.words)}
	if len(c.words) == 0 {
		return part
	}
	if c.words[0].known {
		part.Program = path.Base(c.words[0].text)
	}
	for i, rule := range rules {
		switch found := rule.match(c.words); {
		case found == mayMatch && rule.Decision != Allow:
			part.Unjudged = cmp.Or(part.Unjudged,
				"a word that only the shell will know may match the rule `"+rule.String()+"`")
		case found == matches && (part.Rule == nil || rule.Decision.strictness() > part.Decision.strictness()):
			part.Decision, part.Rule = rule.Decision, &rules[i]
		}
	}
	return part
}

func (p Part) reason() string {
	switch {
	case p.Decision == "":
		return ""
	case p.Rule == nil:
		return "it can't be judged: " + p.Unjudged
	}
	return strings.TrimSuffix("the rule `"+p.Rule.String()+"` matches: "+p.Rule.Reason, ": ")
}
