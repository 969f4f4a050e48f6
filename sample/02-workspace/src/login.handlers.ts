import { AcpConnection, AcpHandlers, Authenticate, Logout } from 'nestjs-acp';

@AcpHandlers()
export class LoginHandlers {
  /** Lets everyone in. A real agent checks a key here, and throws to refuse. */
  @Authenticate()
  authenticate(connection: AcpConnection): void {
    connection.signIn({ id: 'guest' });
  }

  /** Its presence offers logout. A real agent forgets its key here. */
  @Logout()
  logout(): void {}
}
