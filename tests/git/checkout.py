"""A repository as its user sees it."""

import subprocess
from pathlib import Path

POEM = "".join(f"line {number}\n" for number in range(1, 21))


class Checkout:
    def __init__(self, root):
        self.root = Path(root).resolve()

    @classmethod
    def new(cls, root, commit=True):
        root.mkdir(parents=True, exist_ok=True)
        made = cls(root)
        made.git("init", "-q", "-b", "main")
        made.git("config", "user.useConfigOnly", "true")
        made.write({"poem.txt": POEM, "src/app.py": "print(1)\n", ".gitignore": ".env\nbuild/\n"})
        if commit:
            made.commit()
        return made

    def git(self, *args, check=True, **options):
        settings = ["user.name=A User", "user.email=user@example.com", "protocol.file.allow=always"]
        argv = ["git", *(flag for each in settings for flag in ("-c", each)), *args]
        done = subprocess.run(argv, cwd=self.root, capture_output=True, text=True, **options)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout.rstrip("\n")

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "Work")

    def write(self, files):
        """Set each path to a text or bytes, or delete it with None."""
        for name, content in files.items():
            path = self.root / name
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, name):
        return (self.root / name).read_text()

    def reword(self, number, text):
        """Change one line of the poem."""
        lines = self.read("poem.txt").splitlines(keepends=True)
        lines[number - 1] = f"{text}\n"
        self.write({"poem.txt": "".join(lines)})

    def hook(self, name, body):
        self.write({f".git/hooks/{name}": f"#!/bin/sh\n{body}\n"})
        (self.root / ".git/hooks" / name).chmod(0o755)

    def make_dirty(self):
        """Leave work in the stash, the index, a tracked file, a new one and an ignored one."""
        self.reword(20, "stashed")
        self.git("stash", "-q")
        self.reword(1, "staged")
        self.git("add", "poem.txt")
        self.reword(5, "unstaged")
        self.write({"notes.txt": "mine\n", ".env": "KEY=mine\n"})

    def files(self):
        found = {}
        for path in self.root.rglob("*"):
            if ".git" not in (name := path.relative_to(self.root)).parts:
                if path.is_symlink():
                    found[str(name)] = path.readlink()
                elif path.is_file():
                    found[str(name)] = (path.read_bytes(), bool(path.stat().st_mode & 0o100))
        return found

    def bookkeeping(self):
        """HEAD, the index and the stash."""
        return (
            self.git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", check=False),
            self.git("ls-files", "--stage"),
            self.git("stash", "list"),
        )

    def state(self):
        return self.files(), self.bookkeeping()
