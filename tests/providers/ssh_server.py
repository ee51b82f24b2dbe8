"""SSH and SFTP on a loopback port, in the current folder. Its only command is `echo`."""

import asyncio
import os
import sys

import asyncssh


class Server(asyncssh.SSHServer):
    def password_auth_supported(self):
        return True

    def validate_password(self, username, password):
        return (username, password) == ("ada", "ssh-secret")


def obey(process):
    with open("commands", "a") as received:
        print(process.command, file=received)
    name, _, words = process.command.partition(" ")
    process.stdout.write(f"{words}\n")
    process.exit(0 if name == "echo" else 127)


async def serve(port):
    await asyncssh.listen(
        "127.0.0.1",
        port,
        server_factory=Server,
        server_host_keys=[asyncssh.generate_private_key("ssh-ed25519")],
        process_factory=obey,
        sftp_factory=lambda channel: asyncssh.SFTPServer(channel, chroot=os.getcwdb()),
    )
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
