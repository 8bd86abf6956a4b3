package guest

// Signer is the name under which the guest stands in for gpg, as git's signing program. Git stores whatever signature
// that prints, so this one protocol serves ssh keys too, and in gits that are too old to know them.
const Signer = "foundry-sign"
