"""The Gymnasium environments, with their spaces, their memory and their pictures."""
