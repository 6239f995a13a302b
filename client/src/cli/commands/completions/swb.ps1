# Completion for swb. A word is quoted as it is inserted, and nothing is evaluated.
Register-ArgumentCompleter -Native -CommandName swb, swb.exe -ScriptBlock {
    param($current, $command, $cursor)
    $before = $command.CommandElements | Where-Object { $_.Extent.EndOffset -lt $cursor } |
        ForEach-Object { if ($_.Value -is [string]) { $_.Value } else { $_.Extent.Text } }
    # swb reads the line as a POSIX shell would.
    $words = @($before) + $current.Trim("'", '"') |
        ForEach-Object { "'" + $_.Replace("'", "'\''").Replace('"', '') + "'" }
    $encoding = [Console]::OutputEncoding
    [Console]::OutputEncoding = [Text.UTF8Encoding]::new()
    $lines = swb complete '--' ($words -join ' ') 2>$null
    [Console]::OutputEncoding = $encoding
    # With no result, PowerShell completes a file's name.
    foreach ($line in $lines | Where-Object { $_ -ne "`t" }) {
        $word, $about = $line -split "`t", 2
        $escaped = [Management.Automation.Language.CodeGeneration]::EscapeSingleQuotedStringContent($word)
        $text = if ($word -match '^[\w./:=+-]+$') { $word } else { "'$escaped'" }
        [Management.Automation.CompletionResult]::new($text, $word, 'ParameterValue', "$about ")
    }
}
