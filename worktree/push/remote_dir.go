package push

// Dir is the git directory of the copy, which exists from the sandbox's first fetch or push on.
func (r *Remote) Dir() string { return r.dir }
