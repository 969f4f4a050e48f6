import { Body, Controller, Post, Res } from '@nestjs/common';
import { JwtService } from '@nestjs/jwt';
import { IsString, Length } from 'class-validator';
import { Public } from './jwt-auth.guard.js';

class LoginDto {
  @IsString() @Length(1, 50) tenant!: string;
  @IsString() @Length(1, 50) name!: string;
}

interface Reply {
  header(name: string, value: string): unknown;
}

@Controller('login')
export class AuthController {
  constructor(private readonly jwt: JwtService) {}

  /** Takes the caller at their word. A real app checks a password here. */
  @Post()
  @Public()
  login(@Body() { tenant, name }: LoginDto, @Res({ passthrough: true }) reply: Reply): object {
    const token = this.jwt.sign({ tenant, sub: name });
    reply.header('set-cookie', `token=${token}; Path=/api; HttpOnly; Secure; SameSite=Strict`);
    return { token };
  }
}
