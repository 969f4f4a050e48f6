import { AcpConnection, AcpHandlers, Authenticate, Initialize, Logout } from 'nestjs-acp';
import { SavedLogin } from './saved-login.js';

@AcpHandlers()
export class LoginHandlers {
  constructor(private readonly login: SavedLogin) {}

  /** Zed restarts the agent after a login, so one that is not saved would be asked for forever. */
  @Initialize()
  async restore(connection: AcpConnection): Promise<void> {
    const user = await this.login.read();
    if (user) connection.signIn(user);
  }

  /** Lets everyone in. A real agent checks a key here, and throws to refuse. */
  @Authenticate()
  async authenticate(connection: AcpConnection): Promise<void> {
    await this.login.save('guest');
    connection.signIn('guest');
  }

  @Logout()
  logout(): Promise<void> {
    return this.login.forget();
  }
}
